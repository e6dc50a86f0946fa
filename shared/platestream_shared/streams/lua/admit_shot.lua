-- Numbers and queues a camera's frame, if not too many are on their way. Returns 1 if it is in.
-- The count lives beside the tracker's state, so whatever Redis loses, the two agree.
-- KEYS: stream, the camera's hash. ARGV: sender, frame, window, bell, partition.
local counts = redis.call('HMGET', KEYS[2], 'admitted', 'arrived')
local admitted, arrived = tonumber(counts[1] or 0), tonumber(counts[2] or 0)
if admitted - arrived >= tonumber(ARGV[3]) then return 0 end
redis.call('XADD', KEYS[1], '*', 'sender', ARGV[1], 'number', admitted, 'body', ARGV[2])
redis.call('HINCRBY', KEYS[2], 'admitted', 1)
redis.call('PERSIST', KEYS[2])
if ARGV[4] ~= '' then redis.call('PUBLISH', ARGV[4], ARGV[5]) end
return 1
