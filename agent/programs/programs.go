// Package programs has the list of well-known programs.
package programs

import "strings"

// wellKnown are the only programs that a report names, since any other name may come from the task.
const wellKnown = `openclaw claw-bridge claude codex harness-server clawguest
	sh bash zsh dash git git-lfs rg grep find sort awk sed jq tar gzip xz zstd curl wget ssh sleep tail ffmpeg
	node npm npx pnpm yarn bun deno tsc tsserver esbuild eslint jest vitest vite webpack next-server turbo
	python pip uv pytest mypy ruby bundle php perl java javac gradle mvn kotlinc scala dotnet beam.smp
	go gopls compile link golangci-lint cargo rustc rust-analyzer swift zig ghc
	gcc g++ cc1 cc1plus lto1 clang clang++ clangd ld lld mold make cmake ninja bazel
	chrome chromium headless_shell firefox postgres mysqld mariadbd redis-server mongod sqlite3 nginx
	docker dockerd containerd buildkitd qemu terraform
	cat flock sudo su apt apt-get dpkg gpg gh psql mysql podman kubectl nc rsync scp less vi vim nano`

// WellKnown returns the well-known name for what the kernel calls a process, or "". A version or a
// title may follow the name, as in "python3.12" and "npm install", and is left out.
func WellKnown(comm string) (name string) {
	// Node 24 gives its main thread this name.
	if comm == "MainThread" {
		return "node"
	}
	for known := range strings.FieldsSeq(wellKnown) {
		rest, found := strings.CutPrefix(comm, known)
		if found && len(known) > len(name) && (rest == "" || strings.ContainsAny(rest[:1], " -.0123456789")) {
			name = known
		}
	}
	return name
}
