-- leased -> done, for pages without details. Redis sets up all of a script's functions and keys
-- at each call, so the usual page has a script that is no longer than it needs.
--   ARGV    crawl id, the arguments of includes/commits.lua
--   Result  the tokens of the leases that had already ended or expired
--include commits

return commit_pages()
