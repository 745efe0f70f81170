-- Where the feed ends, with the positions and the unfinished erasures of that same instant.
return {
  call('HMGET', keys.meta, 'feed_end', 'feed_token', 'hasher', 'shards', 'created'),
  call('HGETALL', keys.positions),
  call('HGETALL', keys.unswept_users),
}
