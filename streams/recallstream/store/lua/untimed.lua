-- Of a user's untimed rows for one item, only those of the latest import stay. untimed.py gives
-- them their times. Version 0.1 gave them their row numbers, which count as the first import.
local ROW_NUMBERS_END, SLOTS_START, SLOTS_END, SLOT = 1e9, 1.5e14, 3.15e14, 1e5

-- When the import that a row came from starts and ends. Nothing, if the row has its own time.
local function import_of(row)
  local time = time_of(row)
  if time < ROW_NUMBERS_END then return 0, ROW_NUMBERS_END end
  if time < SLOTS_START or time >= SLOTS_END or time % 2 == 0 then return nil end
  return time - time % SLOT, time - time % SLOT + SLOT
end

local function count_before(key, time)
  return count_while(key, function(row) return time_of(row) < time end)
end

local function rows_between(key, from, to)
  local first, after = count_before(key, from), count_before(key, to)
  return first < after and call('LRANGE', key, first, after - 1) or {}
end

-- Whether the row's file said what was taken. Only another such file replaces it.
local function says_taken(row)
  local time = time_of(row)
  if time < ROW_NUMBERS_END then return row:byte(9) == 1 end
  return time % 4 == 1
end

-- Raise `latest` by these rows. It is item → the start of its latest import, under false for all
-- imports and under true for those that say what was taken.
local function note_imports(latest, rows)
  for _, row in ipairs(rows) do
    local start, item = import_of(row), row:sub(10)
    if start then
      for _, of_item in ipairs({latest[false], latest[says_taken(row)]}) do
        of_item[item] = math.max(start, of_item[item] or -1)
      end
    end
  end
end

-- The rows that stay, and those that a later import has replaced.
local function split_replaced(latest, rows)
  local kept, replaced = {}, {}
  for _, row in ipairs(rows) do
    local start = import_of(row)
    local list = start and start < (latest[says_taken(row)][row:sub(10)] or -1) and replaced or kept
    list[#list + 1] = row
  end
  return kept, replaced
end

-- Delete the replaced ones among the rows before `time`, which are at the head of the list.
local function drop_replaced_before(key, time, latest)
  local head = rows_between(key, 0, time)
  local kept, replaced = split_replaced(latest, head)
  if #replaced > 0 then
    for _, row in ipairs(call('LRANGE', key, #head, -1)) do kept[#kept + 1] = row end
    replace_rows(key, kept)
  end
  return replaced
end

-- `arrivals` has one user's new rows for each list, as {rows of each user, this user's index}.
-- Returns whether any take was deleted.
local function replace_for_user(user, arrivals)
  local latest, newest_start, oldest_end = {[false] = {}, [true] = {}}, -1, SLOTS_END
  for _, arrival in ipairs(arrivals) do
    local rows = arrival[1][arrival[2]]
    note_imports(latest, rows)
    for _, row in ipairs(rows) do
      local start, finish = import_of(row)
      if start then
        newest_start, oldest_end = math.max(newest_start, start), math.min(oldest_end, finish)
      end
    end
  end
  if newest_start < 0 then return false end
  local takes, untaken = keys.takes .. user, keys.untaken .. user
  note_imports(latest, rows_between(takes, oldest_end, SLOTS_END))
  note_imports(latest, rows_between(untaken, oldest_end, SLOTS_END))
  for _, arrival in ipairs(arrivals) do
    arrival[1][arrival[2]] = split_replaced(latest, arrival[1][arrival[2]])
  end
  local old_rows = drop_replaced_before(untaken, newest_start, latest)
  if #old_rows > 0 and has_no_take(user) then note_rows(news.removed, user, old_rows) end
  local old_takes = drop_replaced_before(takes, newest_start, latest)
  if #old_takes > 0 then note_rows(news.removed, user, old_takes) end
  return #old_takes > 0
end

-- Take replaced rows out of the store, and out of the batch's `takes` and `untaken`.
-- Returns the users who have lost a take.
local function drop_replaced_rows(takes, untaken)
  local users, arrivals_of, losers = {}, {}, {}
  for _, section in ipairs({takes, untaken}) do
    for n, user in ipairs(section[1]) do
      if time_of(section[2][n][1]) < SLOTS_END then
        if not arrivals_of[user] then users[#users + 1], arrivals_of[user] = user, {} end
        table.insert(arrivals_of[user], {section[2], n})
      end
    end
  end
  for _, user in ipairs(users) do
    if replace_for_user(user, arrivals_of[user]) then losers[#losers + 1] = user end
  end
  return losers
end
