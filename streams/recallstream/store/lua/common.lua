-- Put before each script, as are the other libraries. The one argument is a MessagePack map.
local input = cmsgpack.unpack(ARGV[1])
local keys = input.keys
local call = redis.call
local PAGE = 500

-- Lua's numbers hold microsecond times exactly, but never turn one into text: that rounds it.
local function time_of(value)
  return (struct.unpack('>I8', value))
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

-- Redis 7.2.0 to 7.2.4 would write 100000000 as 1e+8.
local function digits(number)
  return string.format('%.0f', number)
end

-- For each name, the time up to which its events are void: its erasure, or `floor` if later.
local function void_until(tombstones, names, floor)
  local times = {}
  local any = #names > 0 and call('EXISTS', tombstones) == 1
  for first = 1, #names, PAGE do
    local last = math.min(first + PAGE - 1, #names)
    local found = any and call('HMGET', tombstones, unpack(names, first, last)) or {}
    for n = first, last do
      local tombstone = found[n - first + 1]
      times[n] = tombstone and math.max(time_of(tombstone), floor) or floor
    end
  end
  return times
end

-- Delete the void ratings in one page of a user's. Returns the next cursor and the page's size.
local function drop_void_ratings(user, cursor)
  local key = keys.ratings .. user
  local page = call('HSCAN', key, cursor, 'COUNT', PAGE)
  local items = {}
  for n = 1, #page[2] / 2 do items[n] = page[2][2 * n - 1] end
  local floor = void_until(keys.erased_users, {user}, input.horizon)[1]
  for n, limit in ipairs(void_until(keys.erased_items, items, floor)) do
    if time_of(page[2][2 * n]) <= limit then call('HDEL', key, items[n]) end
  end
  return page[1], #items
end

-- Returns whether the item had any part or inline content from up to that time.
local function drop_content_until(item, limit)
  local parts, dropped = call('HGETALL', keys.item .. item), 0
  for p = 1, #parts, 2 do
    if time_of(parts[p + 1]) <= limit then
      dropped = dropped + call('HDEL', keys.item .. item, parts[p])
    end
  end
  local inline = call('HGET', keys.inline, item)
  if inline and time_of(inline) <= limit then dropped = dropped + call('HDEL', keys.inline, item) end
  return dropped > 0
end
