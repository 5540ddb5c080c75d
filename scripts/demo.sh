#!/bin/sh
# Shows the programs in bin/ at work, in a scratch folder that it removes. On a
# terminal it ends on the hub's page, which stays up until Enter is pressed.
set -eu

bin=$(cd "${1:-$(dirname "$0")/../bin}" && pwd)
scratch=$(mktemp -d)
hub=
finish() {
	for guest in healthy stuck killed; do
		CLAWGUEST_HUB='' "$bin/clawguest" stop --state-dir "$scratch/$guest" >/dev/null 2>&1 || true
	done
	[ -z "$hub" ] || { kill "$hub" && wait "$hub"; } || true
	rm -rf "$scratch"
}
trap finish EXIT
trap 'exit 130' HUP INT TERM

# Nothing of the user's own set-up may steer the demo, or be touched by it.
for variable in $(env | sed -n 's/^\(\(CLAWGUEST\|ELASTICCLAW\|OPENCLAW\|GIT\|XDG\)_[A-Za-z0-9_]*\)=.*/\1/p'); do
	unset "$variable"
done
export HOME="$scratch" PATH="$bin:$PATH" CLAWGUEST_WORKSPACE="$scratch/workspace"
cd "$scratch"

heading() { printf '\n== %s\n' "$1"; }

# show CODE LINE runs a command line in view, and ends the demo unless it exits with CODE.
show() {
	wanted=$1 code=0
	printf '\n$ %s\n' "$2"
	eval "$2" || code=$?
	[ "$code" = 0 ] || echo "(exit code $code)"
	[ "$code" = "$wanted" ] || { echo "demo: expected exit code $wanted" >&2 && exit 1; }
}

become() {
	CLAWGUEST_HUB_TOKEN=$(clawguest-hub token "$1")
	export CLAWGUEST_ID="$1" CLAWGUEST_STATE_DIR="$scratch/$1" CLAWGUEST_HUB="grpc://$address" CLAWGUEST_HUB_TOKEN
}

: >hub.log
clawguest-hub serve --listen 127.0.0.1:0 >>hub.log 2>&1 &
hub=$!
until address=$(sed -n 's|.*listening on http://||p' hub.log) && [ -n "$address" ]; do
	kill -0 "$hub" 2>/dev/null || { cat hub.log >&2 && exit 1; }
	sleep 0.1
done

git init --quiet acme/api
echo "# api" >acme/api/README.md
git -C acme/api add README.md
git -C acme/api -c user.name=demo -c user.email=demo@example.com commit --quiet --message "Start"

# The stand-in for an agent runs each argument as a command, with input that never comes. It is not
# a shell script, because clawguest counts a script's steps as part of the agent itself.
mkfifo silence
cat >agent <<END
#!$(command -v awk) -f
BEGIN {
	for (i = 1; i < ARGC; i++) {
		print "agent: running " ARGV[i]
		fflush()
		system("exec " ARGV[i] " 0<>silence")
	}
	print "agent: done"
}
END
chmod +x agent

heading "1. A clone that was cut short has a .git folder, but no agent is started on it"
git clone --quiet --no-checkout acme/api workspace/api
become broken-checkout
show 125 "clawguest run --repo acme/api -- ./agent 'git --version'"
git -C workspace/api reset --quiet --hard

# These two fill the page. The second has no --kill-stalled, so its hang is still there to see.
become healthy
clawguest run --detach --repo acme/api -- ./agent 'sleep 86400'
become stuck
clawguest run --detach --repo acme/api --stall-after 3s -- ./agent 'git apply'

heading "2. A command hangs. It is named and ended, the agent is told why, and the work goes on"
become recovered
show 0 "clawguest run --repo acme/api --stall-after 3s --kill-stalled 2s -- ./agent 'git apply' 'git --version'"

heading "3. An agent is killed, and the cause is named"
become killed
show 0 "clawguest run --detach --repo acme/api -- ./agent 'sleep 86400'"
show 0 "kill -9 $(clawguest status | sed -n 's/.*running, pid \([0-9]*\).*/\1/p')"
show 1 "clawguest wait"

heading "The hub's page shows all of this"
cat <<END

  broken-checkout  was refused
  recovered        had the hang that was ended; click it for its timeline
  stuck            has the same hang without --kill-stalled, so it is only reported; try Stop
  killed           has died
  healthy          is working
END
printf '\nThe page is at http://%s/#token=%s\n' "$address" "$(cat .clawguest-hub/operator-token)"
if [ -t 0 ]; then
	printf 'Open it, and press Enter to end the demo. '
	read -r _
else
	echo "On a terminal, the demo would now wait for you to open it."
fi
