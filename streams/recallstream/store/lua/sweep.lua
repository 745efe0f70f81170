-- One bounded step of clean-up. Returns the {key, cursor} pairs that it did not finish.
local budget = 4 * PAGE
local unfinished = {}

if not is_torn() then reset_if_keys_are_lost() end
begin_write()

for _, job in ipairs(input.jobs) do
  local key, cursor = unpack(job)
  if budget <= 0 then
    unfinished[#unfinished + 1] = job
  elseif key:sub(1, -9) == keys.ratings then
    local next_cursor, seen = drop_void_ratings(key:sub(-8), cursor)
    if next_cursor ~= '0' then unfinished[#unfinished + 1] = {key, next_cursor} end
    budget = budget - seen - 5
  elseif key:sub(1, -9) == keys.takes then
    local has_lost_takes, cost = drop_history_until(key:sub(-8), input.horizon)
    if has_lost_takes then
      -- To a worker whose clock is behind, this is news: it must drop those takes first.
      table.insert(news.erased_users, key:sub(-8) .. struct.pack('>I8', input.horizon))
    end
    budget = budget - cost - 20
  else
    budget = budget - drop_rows_until(key, input.horizon) - 10
    if key:sub(1, -9) == keys.trials then index_trials(key:sub(-8)) end
  end
end

-- An erasure that came during the sweep has a later time, and stays marked.
for _, mark in ipairs(input.swept) do
  local key, name, time = unpack(mark)
  if call('HGET', key, name) == time then call('HDEL', key, name) end
end
append_to_feed()
end_write()
return unfinished
