-- Reads ARGV in order, so that a script's code shows its arguments.
local taken = 0

local function text()
  taken = taken + 1
  return ARGV[taken]
end

local function number()
  return tonumber(text())
end

local function flag()
  return text() == '1'
end

local function more()
  return taken < #ARGV
end

local call, unpack = redis.call, unpack or table.unpack

-- Redis's clock, not the worker's: machines disagree about the time.
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- A full Redis refuses a script at its first write that could take memory, unless the
-- script began with a deletion. Scripts that store work in flight call this first.
local function even_when_full()
  call('DEL', K.absent)
end
