-- One page of every user's ratings, packed so that the caller parses no reply for each of them.
-- Users too large for one step are only named.
local page = call('SCAN', input.cursor, 'MATCH', keys.ratings .. '*', 'COUNT', 500)
local users, items, values, large = {}, {}, {}, {}

for _, key in ipairs(page[2]) do
  if call('HLEN', key) > 10 * PAGE then
    large[#large + 1] = key:sub(-8)
  else
    local n = #users + 1
    users[n], items[n], values[n] = key:sub(-8), call('HKEYS', key), table.concat(call('HVALS', key))
  end
end
return {page[1], table.concat(users), cmsgpack.pack(items), table.concat(values), large}
