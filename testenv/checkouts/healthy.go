package checkouts

func healthyKinds() []Kind {
	return []Kind{
		// Ways to clone.
		healthy("plain", `clone`),
		healthy("shallow", `clone --depth 1`),
		healthy("single-branch", `clone --single-branch -b dev`),
		healthy("detached", `clone -b v1`),
		healthy("init-fetch", `git init -q "$d"; origin; g fetch -q --depth 1 "$UP" main; g checkout -q FETCH_HEAD`),
		healthy("empty-remote", `from=file://$S/empty.git; clone`),
		healthy("empty-remote-new-branch", `from=file://$S/empty.git; clone; g checkout -q -b task; echo x >"$d/new"; g add new`),
		healthy("empty-commit", `git init -q "$d"; origin; g commit -q --allow-empty -m nothing`),
		healthy("partial-blobless", `clone --filter=blob:none`),
		healthy("partial-treeless", `clone --filter=tree:0`),
		healthy("partial-sparse", `clone --filter=blob:none --sparse`),
		healthy("alternates", `clone --reference "$S/widget.git"`),
		healthy("relative-alternates", `clone --reference "$S/widget.git"
			echo ../../../../../support/widget.git/objects >"$d/.git/objects/info/alternates"`),

		// Where the git folder is.
		healthy("linked-worktree", `(d=$X/main; clone); git -C main worktree add -q -b task "$d"`),
		healthy("worktree-of-bare", `(d=$X/main.git; clone --bare); git -C main.git worktree add -q "$d" main`),
		healthy("relative-worktree", `(d=$X/main; clone); git -C main worktree add -q --relative-paths -b task "$d"`).since(48),
		healthy("separate-git-dir", `clone --separate-git-dir "$X/separate.git"`),
		healthy("symlinked", `(d=$X/real; clone); ln -s real "$d"`),
		healthy("symlinked-git-dir", `clone; mv "$d/.git" moved.git; ln -s ../moved.git "$d/.git"`),
		healthy("inside-another", `git init -q .; clone`),
		healthy("is-a-submodule", `git clone -q --recurse-submodules "file://$S/super" super; ln -s super/vendor/lib "$d"; origin`),
		healthy("spaces and ünïcödé 仓库", `clone; echo x >"$d/naïve file.txt"; commit unicode`),
		healthy("colon:in:path", `clone`),

		// Submodules.
		healthy("submodules", `from=file://$S/super; clone --recurse-submodules`),
		warned("uninit-submodule", "submodule_missing", `from=file://$S/super; clone`),
		warned("submodule-lost-git-dir", "submodule_missing", `from=file://$S/super; clone --recurse-submodules; rm -rf "$d/.git/modules"`),
		healthy("stray-gitlink", `clone; g update-index --add --cacheinfo "160000,$(g rev-parse HEAD),stray"; g commit -qm stray; mkdir "$d/stray"`),
		healthy("submodule-outside-sparse", `from=file://$S/super; clone; g sparse-checkout init --cone; g sparse-checkout set docs`),
		healthy("fifo-gitmodules", `from=file://$S/super; clone; fifo .gitmodules`),

		// Forms of the index.
		healthy("sparse", `clone; g sparse-checkout init --cone; g sparse-checkout set docs`),
		healthy("sparse-nothing", `clone; g config core.sparseCheckout true; echo /absent >"$d/.git/info/sparse-checkout"; g read-tree -mu HEAD`),
		healthy("sparse-index", `clone; g sparse-checkout init --cone --sparse-index; g sparse-checkout set docs; grep -q sdir "$d/.git/index"`),
		healthy("split-index", `clone -c core.splitIndex=true; g update-index --split-index`),
		healthy("split-index-changed", `clone -c core.splitIndex=true -c splitIndex.maxPercentChange=100; echo x >>"$d/README.md"; g add README.md`),
		healthy("index-v4", `clone; g update-index --index-version 4`),
		healthy("many-files", `clone -c feature.manyFiles=true; g status -s`),

		// Forms of objects and refs.
		healthy("packed-refs", `clone; g gc -q`),
		healthy("tree-deltas", deltas+`g repack -qadf`),
		healthy("tree-deltas-by-id", deltas+`g -c repack.useDeltaBaseOffset=false repack -qadf`),
		healthy("multi-pack-index", `clone; echo x >"$d/more"; commit more; g repack -qd; g multi-pack-index write`),
		healthy("maintenance-pack", `clone; echo x >"$d/more"; commit more; g maintenance run --task=loose-objects; g prune-packed; ls "$d"/.git/objects/pack/loose-*.pack`),
		healthy("pack-index-v1", `clone -c pack.indexVersion=1`).opaque(),
		healthy("leftover-pack", `clone; echo junk >"$d/.git/objects/pack/tmp_pack_x"; echo junk >"$d/.git/objects/pack/pack-0.idx"`),
		healthy("sha256", `(d=$X/up; seed --object-format=sha256); from=file://$X/up; clone`).opaque(),
		healthy("reftable", `clone --ref-format=reftable`).since(45).opaque(),
		warned("lfs-pointers", "lfs_pointers", `clone; echo '*.bin filter=lfs diff=lfs merge=lfs -text' >"$d/.gitattributes"
			printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 12345\n' 1 >"$d/model.bin"; commit lfs`),
		warned("lfs-pointers-in-a-folder", "lfs_pointers", `clone; mkdir -p "$d/art/a/b"; echo 'a/**/big* filter=lfs' >"$d/art/.gitattributes"
			printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 12345\n' 1 >"$d/art/a/b/big one"; commit lfs`),
		healthy("lfs-files", `clone; printf '*.bin filter=lfs\nsample.bin -filter\n' >"$d/.gitattributes"; echo weights >"$d/model.bin"
			printf 'version https://git-lfs.github.com/spec/v1\n' | tee "$d/sample.bin" >"$d/about-lfs.txt"; commit lfs`),

		// Work in progress.
		healthy("dirty", `clone; echo x >>"$d/src/1.txt"; echo y >>"$d/src/2.txt"; g add src/2.txt; rm "$d/README.md"`),
		healthy("untracked", `clone; mkdir "$d/build"; echo x >"$d/build/out"; echo x >"$d/HEAD"`),
		healthy("all-unstaged", `clone; g rm -rq --cached .`),
		healthy("intent-to-add", `clone; echo x >"$d/A"; g add -N A`),
		healthy("mid-rebase", `clone; diverge; g rebase main || test -d "$d/.git/rebase-merge"`),
		healthy("mid-merge", `clone; diverge; g merge main || test -f "$d/.git/MERGE_HEAD"`),
		healthy("mid-bisect", `clone; g bisect start HEAD HEAD~2`),
		healthy("orphan-branch", `clone; g switch -q --orphan pages`),
		healthy("only-a-dangling-link", `clone; g rm -rq .; ln -s nowhere "$d/link"; commit link`),
		healthy("fifo-in-work-tree", `clone; fifo README.md; fifo .gitattributes; fifo .gitignore`),

		// Config, and ways to name the origin.
		healthy("worktree-config", `clone; g config extensions.worktreeConfig true; g config --worktree user.name Other`),
		healthy("negative-refspec", `clone; g config --add remote.origin.fetch '^refs/heads/wip/*'`),
		healthy("include-if", `clone; g config --unset remote.origin.url; git config -f "$d/.git/extra" remote.origin.url "$URL"
			g config 'includeIf.gitdir:**/widget/.path' extra`),
		healthy("awkward-config", `clone; g config alias.x '!f() { echo "a;b" \ # c; }; f'; printf '[color]\n\tui\n' >>"$d/.git/config"`),
		healthy("old-style-section", `clone; g remote remove origin; printf '[remote.origin]\nurl = %s\n' "$URL" >>"$d/.git/config"`).opaque(),
		healthy("instead-of-alias", `clone; origin acme:widget.git; g config "url.https://$HOST/acme/.insteadOf" acme:`),
		healthy("instead-of-mirror", `clone; g config url.https://mirror.example.invalid/.insteadOf "https://$HOST/"`),
		healthy("origin-scp", `clone; origin "git@$HOST:acme/widget.git"`),
		healthy("origin-ssh", `clone; origin "ssh://git@$HOST:2222/acme/widget"`),
		healthy("origin-token", `clone; origin "https://x-access-token:$CANARY@$HOST/acme/widget.git"`),
		healthy("origin-case-and-slash", `clone; origin https://GIT.example.invalid/Acme/Widget.git/`),
		healthy("origin-two-urls", `clone; g config --add remote.origin.url https://mirror.example.invalid/backup.git`),
		healthy("remote-not-called-origin", `clone; g remote rename origin upstream`),
	}
}

// deltas leaves HEAD on a commit whose large tree packs as a change to a later one.
const deltas = `clone; for i in $(seq 40); do echo $i >"$d/docs/page-$i"; done; commit many
	echo more >"$d/docs/more"; commit more; g checkout -q HEAD~1; `
