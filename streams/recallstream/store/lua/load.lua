-- One page of the keys that match `input.start`: items' ids, and users' keys in steps of a bounded
-- number of ratings or rows. The caller reads those with plain commands, since a string costs Lua
-- several times what it costs Redis.
local page = call('SCAN', input.cursor, 'MATCH', input.start .. '*', 'COUNT', 4 * PAGE)
local at = #keys.base + 1
local ITEM, RATINGS, TAKES = keys.item:byte(at), keys.ratings:byte(at), keys.takes:byte(at)
local items, ratings, rows = {}, {}, {}

-- A step is {its size, its keys}. It is larger than `input.step` only if it has one key.
local function note(steps, key, size)
  local last = steps[#steps]
  if not last or last[1] + size > input.step then
    last = {0, {}}
    steps[#steps + 1] = last
  end
  last[1], last[2][#last[2] + 1] = last[1] + size, key
end

for _, key in ipairs(page[2]) do
  local kind = key:byte(at)
  if kind == RATINGS then
    note(ratings, key, call('HLEN', key))
  elseif kind == ITEM then
    items[#items + 1] = key:sub(at + 1)
  elseif kind == TAKES or has_no_take(key:sub(-8)) then
    note(rows, key, math.min(call('LLEN', key), input.history_cap))
  end
end
for _, steps in ipairs({ratings, rows}) do
  for _, step in ipairs(steps) do step[2] = table.concat(step[2]) end
end
return {page[1], items, ratings, rows}
