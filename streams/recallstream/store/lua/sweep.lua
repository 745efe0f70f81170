-- One bounded step of clean-up. Returns the {key, cursor} pairs that it did not finish.
local budget = 4 * PAGE
local unfinished = {}

local counts = call('HMGET', keys.meta, 'writes', 'writes_seen')
if counts[1] and counts[1] == counts[2] then count_write() end

for _, job in ipairs(input.jobs) do
  local key, cursor = unpack(job)
  if budget <= 0 then
    unfinished[#unfinished + 1] = job
  elseif key:sub(1, -9) == keys.ratings then
    local next_cursor, seen = drop_void_ratings(key:sub(-8), cursor)
    if next_cursor ~= '0' then unfinished[#unfinished + 1] = {key, next_cursor} end
    budget = budget - seen - 5
  else
    drop_rows_until(key, input.horizon)
    budget = budget - 10
  end
end

-- An erasure that came during the sweep has a later time, and stays marked.
for _, mark in ipairs(input.swept) do
  local key, name, time = unpack(mark)
  if call('HGET', key, name) == time then call('HDEL', key, name) end
end
return unfinished
