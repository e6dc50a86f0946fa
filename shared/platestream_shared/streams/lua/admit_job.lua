-- Queues a submitted file, once, if its sender and the queue have room. Returns 1 if it is in.
-- KEYS: stream, the sender's open jobs.
-- ARGV: sender, number, frame, window, most bytes, seconds to keep, bell, partition.
if redis.call('SISMEMBER', KEYS[2], ARGV[2]) == 1 then return 1 end
if redis.call('SCARD', KEYS[2]) >= tonumber(ARGV[4]) then return 0 end
if (redis.call('MEMORY', 'USAGE', KEYS[1], 'SAMPLES', 0) or 0) > tonumber(ARGV[5]) then return 0 end
-- The first write decides whether a full Redis refuses the script.
redis.call('XADD', KEYS[1], '*', 'sender', ARGV[1], 'number', ARGV[2], 'body', ARGV[3])
redis.call('SADD', KEYS[2], ARGV[2])
redis.call('EXPIRE', KEYS[2], ARGV[6])
if ARGV[7] ~= '' then redis.call('PUBLISH', ARGV[7], ARGV[8]) end
return 1
