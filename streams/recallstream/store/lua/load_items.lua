-- The inline content, tombstone and parts of as many of `input.items` as make one bounded step.
-- The budget is in bytes, and each string is charged for the time that Lua spends on it.
local found, budget, STRING = {}, 1000000, 100

for n, item in ipairs(input.items) do
  local inline, parts = call('HGET', keys.inline, item), call('HGETALL', keys.item .. item)
  found[n] = {inline, call('HGET', keys.erased_items, item), parts}
  budget = budget - (inline and #inline or 0) - 10 * STRING
  for _, text in ipairs(parts) do budget = budget - #text - STRING end
  if budget <= 0 then break end
end
return found
