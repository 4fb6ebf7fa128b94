-- One charge, atomically. `book.rs` has the same rules.
--
-- KEYS: the window's hash. Then for a search, each offer's cooldown key and reference key, and for a read, its
-- page's cooldown key.
-- ARGV[1]: JSON with `window`, `cooldown` and `life` in milliseconds, `call` (searches, reads, characters),
-- `meters` (each a field prefix and three limits), and either `offers` (each `chars`, `heldChars`, `grant` and
-- perhaps `quote`) or `read` (its `excerpt`, and `disclosed` to store with a cooldown).
--
-- Returns an outcome, numbers and a text:
--   paid       for each offer, the milliseconds for which its description is held back, or 0
--   exhausted  the budget's number from 1, used, limit, milliseconds to wait
--   cooling    milliseconds to wait; the text is the cooldown's value
local VERSION = 2
local job = cjson.decode(ARGV[1])
local window = KEYS[1]
local fields = { "searches", "reads", "chars" }

local function number(field)
  return tonumber(redis.call("HGET", window, field) or 0)
end

if number("version") > VERSION then
  return redis.error_reply("a newer version of mini-a wrote the ledger")
elseif redis.call("PTTL", window) < 0 then
  redis.call("DEL", window)
  redis.call("HSET", window, "version", VERSION, "length", job.window)
  redis.call("PEXPIRE", window, job.window)
elseif number("version") < VERSION then
  -- Version 1 counted all tenants together in the fields of callers without a name.
  for _, field in ipairs(fields) do
    redis.call("HSET", window, "*:" .. field, number(field))
  end
  redis.call("HSET", window, "version", VERSION, "length", job.window)
elseif number("length") < job.window then
  redis.call("PEXPIRE", window, redis.call("PTTL", window) + job.window - number("length"))
  redis.call("HSET", window, "length", job.window)
end

local function pay(cost)
  for _, meter in ipairs(job.meters) do
    for at, field in ipairs(fields) do
      local used = number(meter.prefix .. field)
      if cost[at] > 0 and used + cost[at] > meter.limits[at] then
        return { "exhausted", { at, used, meter.limits[at], redis.call("PTTL", window) }, "" }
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

-- A position is a line and a column.
local function is_before(a, b)
  return a[1] < b[1] or (a[1] == b[1] and a[2] < b[2])
end

local function contains(outer, inner)
  return outer and not is_before(inner.start, outer.start) and not is_before(outer["end"], inner["end"])
end

-- The milliseconds for which the cooldown at `key` holds back the text of `extent`, or 0.
local function wait_for(key, extent)
  local value = job.cooldown > 0 and extent and redis.call("GET", key)
  if not value then
    return 0
  end
  -- Version 1 stored a number, and not what was disclosed.
  local disclosed = cjson.decode(value)
  if type(disclosed) == "table" and (contains(disclosed.excerpt, extent) or contains(disclosed.quote, extent)) then
    return 0
  end
  return math.max(redis.call("PTTL", key), 1)
end

if job.read then
  local wait = wait_for(KEYS[2], job.read.excerpt)
  if wait > 0 then
    return { "cooling", { wait }, redis.call("GET", KEYS[2]) or "" }
  end
  local refusal = pay(job.call)
  if not refusal and job.cooldown > 0 then
    redis.call("SET", KEYS[2], job.read.disclosed, "PX", job.cooldown, "NX")
  end
  return refusal or { "paid", {}, "" }
end

local waits, chars = {}, 0
for at, offer in ipairs(job.offers) do
  waits[at] = wait_for(KEYS[2 * at], offer.quote)
  chars = chars + (waits[at] > 0 and offer.heldChars or offer.chars)
end

local refusal = pay(job.call) or pay({ 0, 0, chars })
if refusal then
  return refusal
end

for at, offer in ipairs(job.offers) do
  redis.call("SET", KEYS[2 * at + 1], offer.grant, "PX", job.life)
end
return { "paid", waits, "" }
