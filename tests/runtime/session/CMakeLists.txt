plumb_test(session USES plumb_session)
