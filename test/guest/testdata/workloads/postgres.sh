# Runs a greedy test while clients keep connecting to a PostgreSQL. Each new backend maps the shared buffers afresh.
export PGDATA="$PWD/data" PGHOST="$PWD" PGDATABASE=postgres
cp -r "$TEMPLATE" data && chmod 700 data
pg_ctl start --silent --log=log -o "-c listen_addresses= -k $PWD -c shared_buffers=48MB -c fsync=off -c dynamic_shared_memory_type=mmap"
query="SELECT count(*) FROM pgbench_accounts"
pgbench --initialize --quiet --scale=2 2>/dev/null
(until [ -e finished ]; do psql -c "$query" >/dev/null || exit; done; echo "ok: the clients") &
"$VICTIM" sleep=300 grow=200:200 exit=0 && echo "ok: the test"
touch finished
wait
grep -q 'terminated by signal' log || echo "ok: the database, $(psql -Atc "$query")"
pg_ctl stop --silent --mode=immediate
