-- Takes the commit's mark, and each id with its record or ''. Gives 1, or 0 if another writer came first.
local KEPT_COMMITS, MAX_LOGGED_IDS = 10000, 1000
local own_mark = ARGV[4]
if mark(seen + 1) == own_mark then
  return 1
end
local holder = redis.call('GET', turn)
if seen ~= head or mark(head) ~= seen_mark or (holder and holder ~= caller) then
  return 0
end
-- This comes first because Redis refuses a script for lack of memory only until its first write.
redis.call('HSET', log, 'mark:' .. head + 1, own_mark)
local ids = {}
for at = 5, #ARGV, 2 do
  table.insert(ids, ARGV[at])
  if ARGV[at + 1] == '' then
    redis.call('HDEL', records, ARGV[at])
  else
    redis.call('HSET', records, ARGV[at], ARGV[at + 1])
  end
end
head = head + 1
if #ids <= MAX_LOGGED_IDS then
  redis.call('HSET', log, 'ids:' .. head, cjson.encode(ids))
end
redis.call('HDEL', log, 'mark:' .. head - KEPT_COMMITS, 'ids:' .. head - KEPT_COMMITS)
redis.call('HSET', about, 'version', '1', 'revision', head, 'count', redis.call('HLEN', records))
redis.call('DEL', turn)
return 1
