-- Give the shard its description, unless another worker has been quicker.
-- A sweep that outlives a flush leaves its counts in `meta`, so that may exist without one.
if input.replace or call('HEXISTS', keys.meta, 'format') == 0 then
  -- A shard that has lost its description may have lost anything.
  call('UNLINK', keys.meta, keys.positions, keys.feed)
  call('HSET', keys.meta, unpack(input.fields))
  -- Its other keys may have survived. A restore is about to delete them.
  if not input.replace then recount_keys() end
end
