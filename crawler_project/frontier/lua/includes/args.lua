-- Reads ARGV in order, so that a script's code shows its arguments.
local ARGV, taken, last_argument = ARGV, 0, #ARGV
local call, unpack = redis.call, unpack or table.unpack

local function text()
  taken = taken + 1
  return ARGV[taken]
end

local function texts(count)
  taken = taken + count
  return unpack(ARGV, taken - count + 1, taken)
end

local function number()
  return tonumber(text())
end

local function flag()
  return text() == '1'
end

local function more()
  return taken < last_argument
end

-- Redis's clock, not the worker's: machines disagree about the time.
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- Returns a whole number as text. Lua and Redis would format it as a float, which takes
-- longer than most commands do.
local COMMON = { '1', '2', '3', '4', '5', '6', '7', '8', [0] = '0', [now] = string.format('%d', now) }
local function digits(n)
  return COMMON[n] or string.format('%d', n)
end

-- A full Redis refuses a script at its first write that could take memory, unless the
-- script began with a deletion. So a script calls one of these before it changes anything.
local has_written = false

-- For scripts that store work in flight.
local function even_when_full()
  has_written = has_written or call('DEL', K.absent)
end

local function unless_full()
  has_written = has_written or call('HSETNX', K.meta, 'part', '0')
end
