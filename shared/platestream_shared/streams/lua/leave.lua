-- Removes a consumer, unless that would discard entries that it holds.
for _, stream in ipairs(KEYS) do
  if #redis.call('XPENDING', stream, 'workers', '-', '+', 1, ARGV[1]) == 0 then
    redis.call('XGROUP', 'DELCONSUMER', stream, 'workers', ARGV[1])
  end
end
