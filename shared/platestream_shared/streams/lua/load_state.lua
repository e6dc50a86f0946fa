-- A camera's tracking state, and for each entry whether it is still unacknowledged.
-- KEYS: stream, the camera's hash. ARGV: entry ids.
local open = {}
for place, id in ipairs(ARGV) do
  open[place] = #redis.call('XPENDING', KEYS[1], 'workers', id, id, 1)
end
return {redis.call('HMGET', KEYS[2], 'state', 'state version', 'admitted', 'arrived'), open}
