-- The start of both scripts. A writer's view is a revision and the random mark of the commit that made it.
local about, records, log, turn = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local seen, seen_mark, caller = tonumber(ARGV[1]), ARGV[2], ARGV[3]
local version, head, count = unpack(redis.call('HMGET', about, 'version', 'revision', 'count'))
head = tonumber(head or 0)
if version and version ~= '1' then
  return redis.error_reply('NEWER ' .. version)
end
if tonumber(count or 0) ~= redis.call('HLEN', records) then
  return redis.error_reply('DAMAGED some of its keys were changed or evicted')
end
local function mark(revision)
  return redis.call('HGET', log, 'mark:' .. revision) or ''
end
