-- What this call has changed. feed.py reads it, and gives each field's meaning.
local news = {
  positions = {}, erased_users = {}, erased_items = {}, described_items = {}, relabelled_items = {},
  weighed_blends = {}, rated_items = {}, ratings = {}, added = {}, removed = {},
}

local function note_rows(list, user, rows)
  local size = #list
  list[size + 1], list[size + 2] = user, rows
end

local function has_news()
  for _, list in pairs(news) do
    if #list > 0 then return true end
  end
  return false
end

-- An entry's id counts the bytes fed so far, so trimming by id bounds the feed's size.
-- It names the entry before it, so that a follower notices a trim or a rollback.
local function append_to_feed(token)
  if not has_news() then return end
  token = token or input.token
  local feed_end, feed_token = unpack(call('HMGET', keys.meta, 'feed_end', 'feed_token'))
  local facts = cmsgpack.pack({news.positions, news.erased_items, news.described_items,
    news.relabelled_items, news.weighed_blends, news.rated_items})
  local users, ratings = table.concat(news.erased_users), table.concat(news.ratings)
  local added, removed = cmsgpack.pack(news.added), cmsgpack.pack(news.removed)
  local start = tonumber(feed_end) or 0
  local finish = start + #facts + #users + #ratings + #added + #removed + 100
  local oldest = math.max(0, math.min(finish - input.feed_bytes, start))
  call('XADD', keys.feed, 'MINID', digits(oldest), digits(finish),
    'after', feed_token, 'token', token, 'at', call('TIME')[1],
    'facts', facts, 'erased_users', users, 'ratings', ratings, 'added', added, 'removed', removed)
  call('HSET', keys.meta, 'feed_end', digits(finish), 'feed_token', token)
end

-- Workers may have followed or loaded what was wrong. With a new feed, they load again.
local function restart_feed()
  call('HSET', keys.meta, 'feed_token', input.token)
  call('UNLINK', keys.feed)
end
