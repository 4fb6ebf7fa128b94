-- Gives the head, its mark, and then either 'whole', or 'changes' with each changed id and its record or ''.
local MAX_IDS = 5000
if ARGV[4] ~= '0' then
  redis.call('SET', turn, caller, 'NX', 'PX', ARGV[4])
end
local whole = { tostring(head), mark(head), 'whole' }
if seen < 0 or seen > head or mark(seen) ~= seen_mark then
  return whole
end
local reply, is_sent = { tostring(head), mark(head), 'changes' }, {}
for revision = seen + 1, head do
  local ids = redis.call('HGET', log, 'ids:' .. revision)
  if not ids or #reply > 2 * MAX_IDS then
    return whole
  end
  for _, id in ipairs(cjson.decode(ids)) do
    if not is_sent[id] then
      is_sent[id] = true
      table.insert(reply, id)
      table.insert(reply, redis.call('HGET', records, id) or '')
    end
  end
end
return reply
