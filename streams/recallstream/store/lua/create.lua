-- Give the shard its description, unless another worker has been quicker.
if input.replace then call('DEL', keys.meta) end
if call('EXISTS', keys.meta) == 0 then
  -- A shard that has lost its description may have lost anything.
  call('UNLINK', keys.positions, keys.feed)
  call('HSET', keys.meta, unpack(input.fields))
end
