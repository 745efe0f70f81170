-- Where the feed ends, with the positions and the unfinished erasures of that same instant.
-- First, whether keys are missing. A torn shard's count and positions vouch for nothing.
return {
  not is_torn() and lacks_keys() and 1 or 0,
  call('HMGET', keys.meta, 'feed_end', 'feed_token', 'hasher', 'shards', 'created'),
  is_torn() and {} or call('HGETALL', keys.positions),
  call('HGETALL', keys.unswept_users),
}
