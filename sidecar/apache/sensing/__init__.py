"""Measures Apache, and changes nothing. It builds on `server` alone.

Several times a second, `observer` makes an `observation`, with the help of `http2` and `php_queue`.
The reflexes act on each, and `proxies` judges from them whether a load balancer is in front. They
are also added up over a `period`, and `sensor` turns those totals into the service's signals.
`idle_cpu` is for the report alone.
"""
