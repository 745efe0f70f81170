-- As a script, a scan goes to the node that has the shard, and waits while its slot migrates.
return call('SCAN', input.cursor, 'MATCH', input.start .. '*', 'COUNT', input.count)
