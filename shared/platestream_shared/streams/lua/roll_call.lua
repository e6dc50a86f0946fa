-- Lists the living workers by Redis's own clock, adding ARGV[2] to them if it is given.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[1])
if ARGV[2] then
  redis.call('ZADD', KEYS[1], now, ARGV[2])
  redis.call('PEXPIRE', KEYS[1], ARGV[1])
  return {now, {}}
end
return {now, redis.call('ZRANGE', KEYS[1], 0, -1)}
