-- One charge, atomically. `book.rs` has the same rules.
--
-- KEYS: the window's hash, then for each offer its cooldown's key and its reference's key.
-- ARGV[1]: JSON with `window`, `cooldown` and `life` in milliseconds, `call` (searches, reads, characters),
-- `meters` (each a field prefix and three limits) and `offers` (each `chars` and `grant`).
--
-- Returns {0, 1 or 0 for each offer}, or {the budget's number from 1, used, limit, milliseconds to wait}.
local job = cjson.decode(ARGV[1])
local window = KEYS[1]
local fields = { "searches", "reads", "chars" }

if redis.call("PTTL", window) < 0 then
  redis.call("DEL", window)
  redis.call("HSET", window, "version", 1)
  redis.call("PEXPIRE", window, job.window)
end

local function pay(cost)
  for _, meter in ipairs(job.meters) do
    for at, field in ipairs(fields) do
      local used = tonumber(redis.call("HGET", window, meter.prefix .. field) or 0)
      if cost[at] > 0 and used + cost[at] > meter.limits[at] then
        return { at, used, meter.limits[at], redis.call("PTTL", window) }
      end
    end
  end
  for _, meter in ipairs(job.meters) do
    for at, field in ipairs(fields) do
      if cost[at] > 0 then
        redis.call("HINCRBY", window, meter.prefix .. field, cost[at])
      end
    end
  end
end

local reply, chars = { 0 }, 0
for at, offer in ipairs(job.offers) do
  reply[at + 1] = 1 - redis.call("EXISTS", KEYS[2 * at])
  chars = chars + reply[at + 1] * offer.chars
end

local refusal = pay(job.call) or pay({ 0, 0, chars })
if refusal then
  return refusal
end

for at, offer in ipairs(job.offers) do
  if reply[at + 1] == 1 then
    if job.cooldown > 0 then
      redis.call("SET", KEYS[2 * at], 1, "PX", job.cooldown)
    end
    redis.call("SET", KEYS[2 * at + 1], offer.grant, "PX", job.life)
  end
end
return reply
