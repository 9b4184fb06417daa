-- A key remembers its message's files, and an answer is found by its task, so that pruning misleads nobody.

ALTER TABLE sent ADD files TEXT;
CREATE INDEX result_task ON result (task);
