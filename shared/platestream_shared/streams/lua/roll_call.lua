-- The living workers, by Redis's own clock. A field is a worker; its value, a time and a report.
-- KEYS: the roster. ARGV: how many milliseconds of silence mean death; a worker and its report.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local living = {}
-- Thinning the whole roster on every beat would cost the square of the workers.
local fields = ARGV[2] and redis.call('HRANDFIELD', KEYS[1], 4, 'WITHVALUES') or redis.call('HGETALL', KEYS[1])
for place = 1, #fields, 2 do
  local reported, report = string.match(fields[place + 1], '(%d+) (.*)')
  if now - reported > tonumber(ARGV[1]) then
    redis.call('HDEL', KEYS[1], fields[place])
  else
    table.insert(living, {fields[place], report})
  end
end
if ARGV[2] then
  redis.call('HSET', KEYS[1], ARGV[2], string.format('%.0f ', now) .. ARGV[3])
  redis.call('PEXPIRE', KEYS[1], ARGV[1])
end
return {now, living}
