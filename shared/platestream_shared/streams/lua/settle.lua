-- Acknowledges entries and hands their work on, as one step.
-- ARGV[1] is MessagePack: {guard, steps}. A step is {stream, id, commands}; an argument of a
-- command that is a number points to ARGV, so that large values are not copied twice.
-- XACK comes first, because Redis lets a script that has written go on when memory is full.
local guard, steps = unpack(cmsgpack.unpack(ARGV[1]))
if guard[1] and (redis.call('HGET', guard[1], 'state version') or '') ~= guard[2] then
  return -1
end
local settled = 0
for _, step in ipairs(steps) do
  local stream, id, commands = unpack(step)
  local mine = redis.call('XACK', stream, 'workers', id) == 1
  if mine then
    redis.call('XDEL', stream, id)
    settled = settled + 1
  end
  -- Under a guard the commands are one whole, whoever acknowledged an entry.
  if mine or guard[1] then
    for _, command in ipairs(commands) do
      for place, argument in ipairs(command) do
        if type(argument) == 'number' then command[place] = ARGV[argument] end
      end
      redis.call(unpack(command))
    end
  end
end
return settled
