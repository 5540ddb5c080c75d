#!/bin/sh
# Shows the programs in bin/ at work, in a scratch folder that it removes. On a
# terminal it ends on the hub's page, which stays up until Enter is pressed.
set -eu

bin=$(cd "${1:-$(dirname "$0")/../bin}" && pwd)
scratch=$(mktemp -d)
hub=
finish() {
	for guest in healthy killed; do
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

# show CODE COMMAND... runs a command in view, and ends the demo unless it exits with CODE.
show() {
	wanted=$1 code=0
	shift
	printf '\n$ %s\n' "$*"
	"$@" || code=$?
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

heading "A clone that was cut short has a .git folder, and is refused"
git clone --quiet --no-checkout acme/api workspace/api
become broken
show 125 clawguest run --repo acme/api --tool git -- sleep 86400

heading "With the checkout fixed, the agent starts"
git -C workspace/api reset --quiet --hard
become healthy
show 0 clawguest run --detach --repo acme/api --tool git -- sleep 86400
show 0 clawguest status

heading "When an agent dies, the cause is named"
become killed
clawguest run --detach --repo acme/api -- sleep 86400
show 0 kill -9 "$(clawguest status | sed -n 's/.*running, pid \([0-9]*\).*/\1/p')"
show 1 clawguest wait

heading "The hub has heard all of it"
until grep -q 'guest=killed' hub.log; do sleep 0.1; done
printf '\n'
sed -n 's/.*msg=status guest=\([^ ]*\) now="\(.*\)"/\1: \2/p' hub.log | uniq
printf '\nIts page is at http://%s/#token=%s\n' "$address" "$(cat .clawguest-hub/operator-token)"
if [ -t 0 ] && [ -t 1 ]; then
	printf 'Open it, try Restart on "healthy", and press Enter to end the demo. '
	read -r _
else
	echo "On a terminal, the demo would now wait for you to open it."
fi
