web: runcompare serve --host 0.0.0.0
