"""The sidecar for Apache. It tunes KeepAliveTimeout and MaxRequestWorkers.

Each row imports only from the rows below it, and neighbours in a row do not import each other:

    commands              Apache as a type of server: check, tune and undo
    tuner, preflight      the sensor and actuator that the loop drives; what --check reports
    monitor               the thread that observes Apache and hands that to the reflexes
    changing, reflexes    new settings, by a reload; the guard and shedding, with no reload
    sensing, flags        measurements; switches that Apache heeds at once
    server, options       the running Apache and its config; the command line
"""
