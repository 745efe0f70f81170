-- One bounded step from format 1 to format 2. Any worker may take any step, twice if need be.
-- Returns how many of `input.lists` are dealt with.
local format = call('HGET', keys.meta, 'format')
if format == input.from then
  -- From here on, workers of the old release neither store nor recall.
  call('HSET', keys.meta, 'format', input.between, 'hasher', call('HGET', keys.meta, 'fingerprint'))
  call('HDEL', keys.meta, 'fingerprint')
elseif format ~= input.between then
  return #input.lists
end
begin_write()

for item, parts in pairs(input.items) do
  for part, value in pairs(parts) do call('HSET', keys.item .. item, part, value) end
  call('HDEL', input.whole_items, item)
end

local budget, done = 20 * PAGE, 0
while budget > 0 and done < #input.lists do
  done = done + 1
  local key, takes, untaken = input.lists[done], {}, {}
  if key:sub(1, -9) == keys.trials then
    index_trials(key:sub(-8))
  else
    for _, row in ipairs(call('LRANGE', key, 0, -1)) do
      table.insert(row:byte(9) == 1 and takes or untaken, row)
    end
  end
  if #takes > 0 then
    replace_rows(keys.takes .. key:sub(-8), takes)
    replace_rows(key, untaken)
  end
  budget = budget - #takes - #untaken - 5
end

if input.reached and done == #input.lists then
  call('HSET', keys.meta, 'upgrade_reached', input.reached)
end
if input.to then
  call('HSET', keys.meta, 'format', input.to, 'shards', '1')
  call('HDEL', keys.meta, 'upgrade_reached')
end
end_write()
return done
