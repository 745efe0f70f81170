-- Two counts in `meta` show damage that the positions would hide.

-- A shard is torn if it holds half of a script: one that failed, or the end of an AOF that Redis
-- dropped, yet applied at its next restart. The count of writes then runs ahead of its copy.
local function is_torn()
  local counts = call('HMGET', keys.meta, 'writes', 'writes_seen')
  return tonumber(counts[1]) ~= tonumber(counts[2])
end

-- A node that fails during a migration, or just after, can keep some of a shard's keys and lose the
-- rest. So a shard in a cluster counts them, but for those that are also made outside a write.
local function uncounted()
  return call('EXISTS', keys.meta, keys.workers, keys.imports)
end

-- Quick, but with any keys of others that share the slot. Nothing on a single Redis.
local function keys_in_slot()
  local all = input.slot and tonumber(redis.pcall('CLUSTER', 'COUNTKEYSINSLOT', input.slot))
  return all and all - uncounted()
end

local function listed_keys()
  local count, most = 0, digits(keys_in_slot() + uncounted())
  for _, key in ipairs(call('CLUSTER', 'GETKEYSINSLOT', input.slot, most)) do
    if key:sub(1, #keys.base) == keys.base then count = count + 1 end
  end
  return count - uncounted()
end

local function own_keys()
  return tonumber(call('HGET', keys.meta, 'own_keys')) or 0
end

local function note_keys(count)
  call('HSET', keys.meta, 'own_keys', digits(count), 'node', call('CLUSTER', 'MYID'),
    'other_keys', digits(keys_in_slot() - count))
end

local function recount_keys()
  if keys_in_slot() then note_keys(listed_keys()) end
end

-- Listing is slow, so it is kept for a slot that has changed its node, and holds others' keys which
-- could hide a loss. Also returns whether it has listed them.
local function lacks_keys()
  local all = keys_in_slot()
  local node, others = unpack(call('HMGET', keys.meta, 'node', 'other_keys'))
  if not (all and node) then return false end
  local must_list = others ~= '0' and node ~= call('CLUSTER', 'MYID')
  return (must_list and listed_keys() or all) < own_keys(), must_list
end

-- Which events are missing is unknown, so all are to be read again, or reported as lost.
local function reset_if_keys_are_lost()
  local is_lacking, has_listed = lacks_keys()
  if is_lacking then
    call('UNLINK', keys.positions)
    restart_feed()
    recount_keys()
  elseif has_listed then
    note_keys(own_keys())
  end
  return is_lacking
end

local writes, others

-- Call `reset_if_keys_are_lost` first, or `end_write` would note a count that hides the loss.
local function begin_write()
  if is_torn() then return end
  local all = keys_in_slot()
  writes, others = call('HINCRBY', keys.meta, 'writes', 1), all and all - own_keys()
end

local function end_write()
  if not writes then return end
  if others then note_keys(keys_in_slot() - others) end
  call('HSET', keys.meta, 'writes_seen', digits(writes))
end
