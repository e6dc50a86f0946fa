-- Claims one entry whose worker has gone quiet, and forgets consumers that hold nothing.
-- KEYS: streams. ARGV: consumer, idle milliseconds.
for place, stream in ipairs(KEYS) do
  for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', stream, 'workers')) do
    local name, pending, idle = consumer[2], consumer[4], consumer[6]
    if pending == 0 and idle >= tonumber(ARGV[2]) then
      redis.call('XGROUP', 'DELCONSUMER', stream, 'workers', name)
    end
  end
  for _, stale in ipairs(redis.call('XPENDING', stream, 'workers', 'IDLE', ARGV[2], '-', '+', 10)) do
    local entry = redis.call('XCLAIM', stream, 'workers', ARGV[1], ARGV[2], stale[1])[1]
    if entry then return {place, entry[1], entry[2], stale[4] + 1} end
  end
end
return nil
