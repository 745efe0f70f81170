-- Merge one batch. The result depends only on the set of events, not on order or repetition.
-- Lua has no rollback, so every refusal comes before the first write.

local meta = call('HMGET', keys.meta,
  'format', 'fingerprint', 'scale', 'restoring', 'feed_end', 'feed_token', 'writes', 'writes_seen')
for n, expected in ipairs(input.expected) do
  if (meta[n] or '') ~= expected then return {'replaced'} end
end
local is_restoring, feed_end, feed_token = unpack(meta, 4, 6)
if meta[7] ~= meta[8] then return {'torn'} end

-- The fence: a stored position below the batch's start means that Redis has lost events.
local moved = {}
for _, span in ipairs(input.spans) do
  local name, start, finish = unpack(span)
  local stored = tonumber(call('HGET', keys.positions, name)) or 0
  if input.fenced and stored < start then return {'behind'} end
  if finish > stored or not input.fenced then moved[#moved + 1] = {name, finish} end
end

-- By time, then bytewise from `from`. Lua's own `<` follows the server's locale.
local function precedes(a, b, from)
  local time_a, time_b = time_of(a), time_of(b)
  if time_a ~= time_b then return time_a < time_b end
  if a == b then return false end
  for n = from, math.min(#a, #b) do
    local byte_a, byte_b = a:byte(n), b:byte(n)
    if byte_a ~= byte_b then return byte_a < byte_b end
  end
  return #a < #b
end

-- The latest value wins. Returns whether this one did, and the one that it replaced.
local function put_latest(key, field, value)
  if call('HSETNX', key, field, value) == 1 then return true end
  local old = call('HGET', key, field)
  if not precedes(old, value, 9) then return false end
  call('HSET', key, field, value)
  return true, old
end

local erased_users, erased_items, changed_items, ratings, rated = {}, {}, {}, {}, {}

local function erase_users(users, times)
  for n, user in ipairs(users) do
    if put_latest(keys.erased_users, user, times[n]) then
      drop_rows_until(keys.history .. user, time_of(times[n]))
      drop_rows_until(keys.trials .. user, time_of(times[n]))
      if drop_void_ratings(user, '0') ~= '0' then
        call('HSET', keys.unswept_users, user, times[n])
      end
      erased_users[#erased_users + 1] = user .. times[n]
    end
  end
end

-- Ratings are kept by user, so an item's are left to the sweep. Readers skip them meanwhile.
local function erase_items(items, times)
  for n, item in ipairs(items) do
    if put_latest(keys.erased_items, item, times[n]) then
      for _, key in ipairs({keys.items, keys.inline}) do
        local content = call('HGET', key, item)
        if content and time_of(content) <= time_of(times[n]) then call('HDEL', key, item) end
      end
      call('HSET', keys.unswept_items, item, times[n])
      erased_items[#erased_items + 1] = {item, time_of(times[n])}
      changed_items[#changed_items + 1] = item
    end
  end
end

local function describe(key, items, contents)
  for n, limit in ipairs(void_until(keys.erased_items, items, -1)) do
    if time_of(contents[n]) > limit then
      local won, old = put_latest(key, items[n], contents[n])
      if won and not (old and old:sub(9) == contents[n]:sub(9)) then
        changed_items[#changed_items + 1] = items[n]
      end
    end
  end
end

-- `records` is 24 bytes a rating: user, time, value.
local function rate(items, records)
  local users = {}
  for n = 1, #items do users[n] = records:sub(24 * n - 23, 24 * n - 16) end
  local user_limits = void_until(keys.erased_users, users, input.horizon)
  local item_limits = void_until(keys.erased_items, items, -1)
  local prefix, count = keys.ratings, 0
  for n = 1, #items do
    local value = records:sub(24 * n - 15, 24 * n)
    local time = time_of(value)
    if time > user_limits[n] and time > item_limits[n]
        and put_latest(prefix .. users[n], items[n], value) then
      count = count + 1
      rated[count], ratings[2 * count - 1], ratings[2 * count] = items[n], users[n], value
    end
  end
end

local NEAR_THE_END, MANY_ROWS = 8, 20

-- A list is sorted by time and then item. Byte 9, "taken", is no part of a row's identity.
local function place_of(key, row)
  return count_while(key, function(other) return precedes(other, row, 10) end)
end

-- The first row that `row` doesn't follow, and its index. Most late rows belong near the end.
local function successor(key, row)
  local tail = call('LRANGE', key, -NEAR_THE_END, -1)
  if #tail < NEAR_THE_END or precedes(tail[1], row, 10) then
    local n = #tail
    while n > 1 and not precedes(tail[n - 1], row, 10) do n = n - 1 end
    return tail[n], n - #tail - 1
  end
  local index = place_of(key, row)
  return call('LINDEX', key, index), index
end

local function insert_row(key, row)
  local next_row, index = successor(key, row)
  if precedes(row, next_row, 10) then
    return call('LINSERT', key, 'BEFORE', next_row, row)
  end
  if row:byte(9) > next_row:byte(9) then call('LSET', key, index, row) end
  return 0
end

-- Each insertion scans the list, so many late rows are merged with its tail in one pass.
local function merge_rows(key, rows, from)
  local index = place_of(key, rows[from])
  local tail, merged, t, length = call('LRANGE', key, index, -1), {}, 1, 0
  for r = from, #rows do
    local row = rows[r]
    while tail[t] and not precedes(row, tail[t], 10) do
      merged[#merged + 1], t = tail[t], t + 1
    end
    local last = merged[#merged]
    if not last or precedes(last, row, 10) then
      merged[#merged + 1] = row
    elseif row:byte(9) > last:byte(9) then
      merged[#merged] = row
    end
  end
  for rest = t, #tail do merged[#merged + 1] = tail[rest] end
  call('LTRIM', key, 0, -#tail - 1)
  for first = 1, #merged, PAGE do
    length = call('RPUSH', key, unpack(merged, first, math.min(first + PAGE - 1, #merged)))
  end
  return length
end

-- Each user's rows come sorted.
local function add_rows(prefix, cap, users, rows_of_user)
  for n, limit in ipairs(void_until(keys.erased_users, users, input.horizon)) do
    local key, rows = prefix .. users[n], rows_of_user[n]
    local last, length = call('LINDEX', key, -1), 0
    for r, row in ipairs(rows) do
      if time_of(row) > limit then
        if not last or precedes(last, row, 10) then
          last, length = row, call('RPUSH', key, row)
        elseif #rows - r >= MANY_ROWS then
          length = merge_rows(key, rows, r)
          break
        else
          length = math.max(length, insert_row(key, row))
        end
      end
    end
    if length > cap then call('LTRIM', key, -cap, -1) end
  end
end

-- An entry's id counts the bytes fed so far, so trimming by id bounds the feed's size.
-- It names the entry before it, so that a follower notices a trim or a rollback.
local function append_to_feed()
  local facts = cmsgpack.pack({moved, erased_items, changed_items, rated})
  local users, records = table.concat(erased_users), table.concat(ratings)
  local start = tonumber(feed_end) or 0
  local finish = start + #facts + #users + #records + 100
  call('XADD', keys.feed, 'MINID', math.max(0, math.min(finish - input.feed_bytes, start)), finish,
    'after', feed_token, 'token', input.token, 'at', call('TIME')[1],
    'facts', facts, 'erased_users', users, 'ratings', records)
  call('HSET', keys.meta, 'feed_end', finish, 'feed_token', input.token)
end

if input.size > 0 then count_write() end
erase_users(unpack(input.erased_users))
erase_items(unpack(input.erased_items))
describe(keys.items, unpack(input.items))
describe(keys.inline, unpack(input.inline))
rate(unpack(input.ratings))
add_rows(keys.history, input.history_cap, unpack(input.history))
add_rows(keys.trials, input.trial_cap, unpack(input.trials))
if not is_restoring and #moved + #erased_users + #changed_items + #rated > 0 then
  append_to_feed()
end
-- Last, so that a call that failed half way is run again.
for _, position in ipairs(moved) do call('HSET', keys.positions, unpack(position)) end
return {'ok'}
