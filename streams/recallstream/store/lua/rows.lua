-- Sorted lists of rows: a user's takes, their untaken rows, and their trials.
--
-- No command here loses a row if the script stops after it, or if Redis replays it on a list that
-- has extra rows. So repair.lua can mend a torn shard from what it holds.

-- How many rows at the head of a sorted list satisfy `holds`.
local function count_while(key, holds)
  local low, high = 0, call('LLEN', key)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if holds(call('LINDEX', key, middle)) then low = middle + 1 else high = middle end
  end
  return low
end

-- Returns the rows. They go by value, since a count could later stand for others.
local function drop_head(key, count)
  local rows = count > 0 and call('LRANGE', key, 0, count - 1) or {}
  for _, row in ipairs(rows) do call('LREM', key, 1, row) end
  return rows
end

-- Returns how many rows it dropped one by one.
local function drop_rows_until(key, limit)
  local last = call('LINDEX', key, -1)
  if last and time_of(last) <= limit then call('UNLINK', key) end
  return #drop_head(key, count_while(key, function(row) return time_of(row) <= limit end))
end

-- Returns the list's length.
local function append_rows(key, rows)
  local length = 0
  for first = 1, #rows, PAGE do
    length = call('RPUSH', key, unpack(rows, first, math.min(first + PAGE - 1, #rows)))
  end
  return length
end

-- In one step, put `rows` in place of the list, or of its last `count`. Returns its length.
local function replace_rows(key, rows, count)
  local scratch = keys.scratch .. input.token
  if count then
    call('COPY', key, scratch)
    call('LTRIM', scratch, 0, -count - 1)
  end
  local length = append_rows(scratch, rows)
  if length > 0 then call('RENAME', scratch, key) else call('DEL', key) end
  return length
end

local function rows_after(rows, limit)
  if #rows == 0 or time_of(rows[1]) > limit then return rows end
  local later = {}
  for _, row in ipairs(rows) do
    if time_of(row) > limit then later[#later + 1] = row end
  end
  return later
end

local NEAR_THE_END, MANY_ROWS = 8, 20

-- A list is sorted by time and then by what follows its flag, byte 9.
local function place_of(key, row)
  return count_while(key, function(other) return precedes(other, row, 10) end)
end

-- The first row that `row` doesn't follow. Most late rows belong near the end.
local function successor(key, row)
  local tail = call('LRANGE', key, -NEAR_THE_END, -1)
  if #tail < NEAR_THE_END or precedes(tail[1], row, 10) then
    local n = #tail
    while n > 1 and not precedes(tail[n - 1], row, 10) do n = n - 1 end
    return tail[n]
  end
  return call('LINDEX', key, place_of(key, row))
end

local function insert_row(key, row)
  local next_row = successor(key, row)
  if precedes(row, next_row, 10) then
    return call('LINSERT', key, 'BEFORE', next_row, row)
  end
  return 0
end

-- Each insertion scans the list, so many late rows are merged with its tail in one pass.
local function merge_rows(key, rows, from)
  local index = place_of(key, rows[from])
  local tail, merged, t = call('LRANGE', key, index, -1), {}, 1
  for r = from, #rows do
    local row = rows[r]
    while tail[t] and not precedes(row, tail[t], 10) do
      merged[#merged + 1], t = tail[t], t + 1
    end
    local last = merged[#merged]
    if not last or precedes(last, row, 10) then merged[#merged + 1] = row end
  end
  for rest = t, #tail do merged[#merged + 1] = tail[rest] end
  return #merged > #tail and replace_rows(key, merged, #tail) or 0
end

-- Add the sorted `rows` that the list lacks. Returns its length, or 0 if it hasn't grown.
local function merge_into(key, rows)
  local last, length = call('LINDEX', key, -1), 0
  for r, row in ipairs(rows) do
    if not last or precedes(last, row, 10) then
      last, length = row, call('RPUSH', key, row)
    elseif #rows - r >= MANY_ROWS then
      return math.max(length, merge_rows(key, rows, r))
    else
      length = math.max(length, insert_row(key, row))
    end
  end
  return length
end

-- Call it after any change to a user's trials. With equal scores, the set is in the hashes' order.
local function index_trials(user)
  if call('EXISTS', keys.trials .. user) == 1 then
    call('ZADD', keys.trial_users, 0, user)
  else
    call('ZREM', keys.trial_users, user)
  end
end

-- Such a user's untaken rows stand in for takes in the crowd.
local function has_no_take(user)
  return call('EXISTS', keys.takes .. user) == 0
end

local function note_stand_ins(user)
  note_rows(news.added, user, call('LRANGE', keys.untaken .. user, -input.history_cap, -1))
end

-- Returns whether that was the end of the user's takes, and how many rows it cost. The feed is then
-- given their stand-ins.
local function drop_history_until(user, limit)
  local had_takes = not has_no_take(user)
  local cost = drop_rows_until(keys.takes .. user, limit) + drop_rows_until(keys.untaken .. user, limit)
  if not (had_takes and has_no_take(user)) then return false, cost end
  note_stand_ins(user)
  return true, cost + #news.added[#news.added]
end
