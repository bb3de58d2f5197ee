EXECUTE one_day (6);
