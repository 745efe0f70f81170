-- Give the shard its description, unless another worker has been quicker.
if input.replace then call('DEL', keys.meta) end
if call('EXISTS', keys.meta) == 0 then call('HSET', keys.meta, unpack(input.fields)) end
