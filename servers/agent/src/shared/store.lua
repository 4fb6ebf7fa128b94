-- One operation on one key. ARGV: its name, the key's life in ms (0 is for ever), and its own arguments.
local key, op, life = KEYS[1], ARGV[1], ARGV[2]

if op == "get" then
  return redis.call("GET", key)
elseif op == "items" then
  return redis.call("LRANGE", key, ARGV[3], -1)
elseif op == "delete" then
  return redis.call("DEL", key)
elseif op == "set" then
  redis.call("SET", key, ARGV[3])
elseif op == "swap" then
  -- It holds the new text already if the answer to a first try was lost.
  local now = redis.call("GET", key) or ""
  if now ~= ARGV[3] and now ~= ARGV[4] then
    return 0
  end
  redis.call("SET", key, ARGV[4])
elseif op == "append" then
  local present = math.max(redis.call("LLEN", key) - tonumber(ARGV[3]), 0)
  for at = 4 + present, #ARGV do
    redis.call("RPUSH", key, ARGV[at])
  end
elseif op == "enlist" then
  redis.call("LREM", key, 0, ARGV[3])
  redis.call("RPUSH", key, ARGV[3])
  redis.call("LTRIM", key, -tonumber(ARGV[4]), -1)
end

if life == "0" then
  redis.call("PERSIST", key)
else
  redis.call("PEXPIRE", key, life)
end
return 1
