-- One bounded step of mending a torn shard. Returns how many of `input.lists` are dealt with.
-- Half a script, and those replayed after it, leave rows that are repeated, misplaced or void.

local function in_order(rows)
  for n = 2, #rows do
    if not precedes(rows[n - 1], rows[n], 10) then return false end
  end
  return true
end

local function sorted_once(rows)
  if in_order(rows) then return rows end
  local sorted, once = {}, {}
  for n, row in ipairs(rows) do sorted[n] = row end
  table.sort(sorted, function(a, b) return precedes(a, b, 10) end)
  for _, row in ipairs(sorted) do
    if #once == 0 or precedes(once[#once], row, 10) then once[#once + 1] = row end
  end
  return once
end

local function without_replaced(user, rows)
  if #rows == 0 or time_of(rows[1]) >= SLOTS_END then return rows end
  local latest = {[false] = {}, [true] = {}}
  note_imports(latest, call('LRANGE', keys.takes .. user, 0, -1))
  note_imports(latest, call('LRANGE', keys.untaken .. user, 0, -1))
  return (split_replaced(latest, rows))
end

-- Returns the number of rows that it read.
local function mend(key)
  local user, is_trials = key:sub(-8), key:sub(1, -9) == keys.trials
  local stored = call('LRANGE', key, 0, -1)
  local rows = rows_after(sorted_once(stored), void_until(keys.erased_users, {user}, -1)[1])
  if not is_trials then rows = without_replaced(user, rows) end
  if #rows < #stored or not in_order(stored) then replace_rows(key, rows) end
  drop_head(key, #rows - (is_trials and input.trial_cap or input.history_cap))
  if is_trials then index_trials(user) end
  return #stored
end

for item, tombstone in pairs(input.erased_items) do drop_content_until(item, time_of(tombstone)) end

local budget, done = 10 * PAGE, 0
while budget > 0 and done < #input.lists do
  done = done + 1
  budget = budget - mend(input.lists[done]) - 10
end

if input.writes == call('HGET', keys.meta, 'writes') and is_torn() then
  restart_feed()
  recount_keys()
  call('HSET', keys.meta, 'writes', input.writes, 'writes_seen', input.writes)
end
return done
