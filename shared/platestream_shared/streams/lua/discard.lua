-- Deletes a dead letter, and queues it again if ARGV goes on with its sender, number and body.
if redis.call('XDEL', KEYS[1], ARGV[1]) == 1 and ARGV[2] then
  redis.call('XADD', KEYS[2], '*', 'sender', ARGV[2], 'number', ARGV[3], 'body', ARGV[4])
end
if redis.call('XLEN', KEYS[1]) == 0 then redis.call('DEL', KEYS[1]) end
