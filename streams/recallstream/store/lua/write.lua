-- Merge one batch. The result depends only on the set of events, not on order or repetition.
-- Lua has no rollback, so every refusal comes before the batch's first write.

local meta = call('HMGET', keys.meta,
  'format', 'hasher', 'scale', 'shards', 'restoring')
for n, expected in ipairs(input.expected) do
  if (meta[n] or '') ~= expected then return {'replaced'} end
end
local is_restoring = meta[5]
if is_torn() then return {'torn'} end
if reset_if_keys_are_lost() then return {'behind'} end

-- The fence: a stored position below the batch's start means that Redis has lost events.
local moved = news.positions
for _, span in ipairs(input.spans) do
  local name, start, finish = unpack(span)
  local stored = tonumber(call('HGET', keys.positions, name)) or 0
  if input.fenced and stored < start then return {'behind'} end
  if finish > stored or not input.fenced then moved[#moved + 1] = {name, finish} end
end
-- This shard has it all, and the batch is being read again for another.
if #input.spans > 0 and #moved == 0 then return {'ok'} end

-- The latest value wins. Returns whether this one did, and the one that it replaced.
local function put_latest(key, field, value)
  local old = call('HGET', key, field)
  if old and not precedes(old, value, 9) then return false end
  call('HSET', key, field, value)
  return true, old
end

local function erase_users(users, times)
  for n, user in ipairs(users) do
    if put_latest(keys.erased_users, user, times[n]) then
      drop_history_until(user, time_of(times[n]))
      drop_rows_until(keys.trials .. user, time_of(times[n]))
      index_trials(user)
      if drop_void_ratings(user, '0') ~= '0' then
        call('HSET', keys.unswept_users, user, times[n])
      end
      table.insert(news.erased_users, user .. times[n])
    end
  end
end

-- Ratings are kept by user, so an item's are left to the sweep. Readers skip them meanwhile.
local function erase_items(items, times)
  for n, item in ipairs(items) do
    if put_latest(keys.erased_items, item, times[n]) then
      local until_ = time_of(times[n])
      if drop_content_until(item, until_) then table.insert(news.described_items, item) end
      call('HSET', keys.unswept_items, item, times[n])
      table.insert(news.erased_items, {item, until_})
    end
  end
end

-- Like `put_latest`, but returns whether more than the time has changed.
local function change(key, field, value)
  local won, old = put_latest(key, field, value)
  return won and not (old and old:sub(9) == value:sub(9))
end

local function describe(items, parts_of_item)
  for n, limit in ipairs(void_until(keys.erased_items, items, -1)) do
    local key, is_described, is_relabelled = keys.item .. items[n], false, false
    for part, value in pairs(parts_of_item[n]) do
      if time_of(value) <= limit then
        -- Erased.
      elseif part == 'hidden' or part == 'attributes' or part:sub(1, 1) == '@' then
        -- An attribute's time alone can decide whether it has been cleared.
        is_relabelled = put_latest(key, part, value) or is_relabelled
      else
        is_described = change(key, part, value) or is_described
      end
    end
    if is_described or is_relabelled then
      table.insert(is_described and news.described_items or news.relabelled_items, items[n])
    end
  end
end

local function describe_inline(items, contents)
  for n, limit in ipairs(void_until(keys.erased_items, items, -1)) do
    if time_of(contents[n]) > limit and change(keys.inline, items[n], contents[n]) then
      table.insert(news.described_items, items[n])
    end
  end
end

local function weigh(weights_of_blend)
  for blend, weights in pairs(weights_of_blend) do
    if change(keys.weights, blend, weights) then table.insert(news.weighed_blends, blend) end
  end
end

-- `records` is 24 bytes a rating: user, time, value.
local function rate(items, records)
  local users = {}
  for n = 1, #items do users[n] = records:sub(24 * n - 23, 24 * n - 16) end
  local user_limits = void_until(keys.erased_users, users, input.horizon)
  local item_limits = void_until(keys.erased_items, items, -1)
  local prefix, count, rated, ratings = keys.ratings, 0, news.rated_items, news.ratings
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

-- Each user's rows come sorted. `is_for_crowd` says whose rows the feed must tell of.
local function add_rows(prefix, cap, users, rows_of_user, is_for_crowd)
  for n, limit in ipairs(void_until(keys.erased_users, users, input.horizon)) do
    local user, rows = users[n], rows_after(rows_of_user[n], limit)
    local key, is_fed = prefix .. user, #rows > 0 and is_for_crowd(user)
    local excess = merge_into(key, rows) - cap
    if is_fed then note_rows(news.added, user, rows) end
    if excess > 0 then
      local oldest = drop_head(key, excess)
      if is_fed then note_rows(news.removed, user, oldest) end
    end
  end
end

-- The crowd must lose replaced rows before it gains any, so they have an entry of their own.
local function feed_replaced_rows()
  news.positions = {}
  if not is_restoring then append_to_feed(input.token .. '-') end
  news.positions, news.removed = moved, {}
end

local function always() return true end
local function never() return false end

begin_write()
local lost_a_take = drop_replaced_rows(input.takes, input.untaken)
feed_replaced_rows()
erase_users(unpack(input.erased_users))
erase_items(unpack(input.erased_items))
describe(unpack(input.items))
describe_inline(unpack(input.inline))
weigh(input.weights)
rate(unpack(input.ratings))
add_rows(keys.takes, input.history_cap, input.takes[1], input.takes[2], always)
add_rows(keys.untaken, input.history_cap, input.untaken[1], input.untaken[2], has_no_take)
add_rows(keys.trials, input.trial_cap, input.trials[1], input.trials[2], never)
for _, user in ipairs(input.trials[1]) do index_trials(user) end
for _, user in ipairs(lost_a_take) do
  if has_no_take(user) then note_stand_ins(user) end
end
if not is_restoring then append_to_feed() end
-- Last, so that a call that failed half way is run again.
for _, position in ipairs(moved) do call('HSET', keys.positions, position[1], digits(position[2])) end
end_write()
return {'ok'}
