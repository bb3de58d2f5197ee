SELECT count(*) FROM event WHERE account = 7;
