package checkouts

func brokenKinds() []Kind {
	return []Kind{
		// No checkout at all.
		broken("missing", "missing", `:`),
		broken("dangling-link", "missing", `ln -s nowhere "$d"`),
		broken("link-loop", "missing", `ln -s widget "$d"`),
		broken("a-file", "not_a_checkout", `echo x >"$d"`),
		broken("a-fifo", "not_a_checkout", `mkfifo "$d"`),
		broken("empty-dir", "not_a_checkout", `mkdir "$d"`),
		broken("nested", "not_a_checkout", `(d=$X; clone); mkdir "$d"; echo x >"$d/file"`),
		broken("nested-dotgit", "not_a_checkout", `(d=$X; clone); mkdir -p "$d/.git"`),
		broken("nested:zero-head", "not_a_checkout", `(d=$X; clone); clone; : >"$d/.git/HEAD"`),
		broken("empty-dotgit", "not_a_checkout", `mkdir -p "$d/.git"`),
		broken("bare", "not_a_checkout", `clone --bare`),
		broken("bare-in-dotgit", "not_a_checkout", `(d=$d/.git; clone --bare)`),
		broken("work-tree-elsewhere", "not_a_checkout", `clone; g config core.worktree "$X"`),
		broken("dangling-gitfile", "not_a_checkout", `clone --separate-git-dir "$X/lost.git"; rm -rf lost.git`),
		broken("worktree-lost-main", "not_a_checkout", `(d=$X/main; clone); git -C main worktree add -q -b task "$d"; rm -rf main`),
		broken("zero-head", "not_a_checkout", `clone; : >"$d/.git/HEAD"`),
		broken("no-objects", "not_a_checkout", `clone; rm -rf "$d/.git/objects"`),

		// Clones that never finished.
		broken("init-only", "no_commit", `git init -q "$d"; origin`),
		broken("fetched-only", "no_commit", `git init -q "$d"; g remote add origin "$UP"; g fetch -q; origin`),
		broken("killed-fetch", "no_commit", `(d=$X/big; clone; seq 200000 >big/numbers; commit big)
			echo '"$@" | head -c 200000; until ls "$d"/.git/objects/pack/tmp_pack_* >/dev/null 2>&1; do sleep 0.05; done; kill -KILL $DOOMED' >hook
			git config -f config uploadpack.packObjectsHook "sh '$X/hook'"
			GIT_CONFIG_GLOBAL=$X/config; export GIT_CONFIG_GLOBAL; doomed clone -q "file://$X/big" "$d"`),
		broken("killed-checkout", "checkout_incomplete", `filtered 'kill -KILL $DOOMED'; test -f "$d/.git/index.lock"`),
		broken("terminated-checkout", "checkout_incomplete", `filtered 'kill -TERM $DOOMED'`),
		broken("failed-checkout", "checkout_incomplete", `filtered false`),
		broken("no-checkout", "checkout_incomplete", `clone --no-checkout`),
		broken("no-checkout-partial", "checkout_incomplete", `clone --no-checkout --filter=blob:none`),
		broken("no-checkout-empty-index", "checkout_incomplete", `clone --no-checkout; g read-tree --empty`),
		broken("no-checkout-full-index", "checkout_incomplete", `clone --no-checkout; g reset -q`),
		broken("remote-head-dangling", "no_commit", `git clone -q --bare "$UP" up.git; git -C up.git symbolic-ref HEAD refs/heads/gone
			from=file://$X/up.git; clone -c init.defaultBranch=gone; g symbolic-ref HEAD refs/heads/gone; rm -f "$d/.git/index"`),

		// Damage.
		broken("wiped-worktree", "checkout_incomplete", `clone; rm -r "$d/README.md" "$d/src" "$d/docs"`),
		broken("wiped-but-untracked", "checkout_incomplete", `clone; rm -r "$d/README.md" "$d/src" "$d/docs"; echo x >"$d/notes"`),
		broken("truncated-pack", "no_commit", `clone; halve "$d"/.git/objects/pack/*.pack`),
		broken("truncated-pack-index", "no_commit", `clone; halve "$d"/.git/objects/pack/*.idx`),
		broken("truncated-older-pack", "objects_missing", `clone; loose HEAD; halve "$d"/.git/objects/pack/*.pack`),
		broken("missing-head-object", "no_commit", `clone; rm -f "$(loose HEAD)"`),
		broken("missing-root-tree", "no_commit", `clone; rm -f "$(loose 'HEAD^{tree}')"`),
		broken("missing-subtree", "objects_missing", `clone; rm -f "$(loose HEAD:src)"`),
		broken("missing-blob", "objects_missing", `clone; rm -f "$(loose HEAD:src/local.txt)"`),
		broken("zero-blob", "objects_missing", `clone; f=$(loose HEAD:src/local.txt); rm -f "$f"; : >"$f"`),
		broken("dangling-alternates", "no_commit", `git clone -q --bare "$UP" gone.git; clone --reference gone.git; rm -rf gone.git`),
		broken("zero-ref", "no_commit", `clone; : >"$d/.git/refs/heads/main"`),
		broken("zero-ref-untracked", "no_commit", `clone; g checkout -q -b task; : >"$d/.git/refs/heads/task"`),
		broken("lost-ref", "no_commit", `clone; g update-ref -d refs/heads/main`),
		broken("lost-all-refs", "no_commit", `clone; rm -rf "$d/.git/packed-refs" "$d"/.git/refs/*/*`),
		broken("zero-index", "index_corrupt", `clone; : >"$d/.git/index"`),
		broken("garbage-index", "index_corrupt", `clone; seq 100 >"$d/.git/index"`),
		broken("truncated-index", "index_corrupt", `clone; halve "$d/.git/index"`),
		broken("index-of-zeros", "index_corrupt", `clone; truncate -s 12 "$d/.git/index"; truncate -s $((32 + 64 * $(g ls-tree -r HEAD | wc -l))) "$d/.git/index"`),
		broken("lost-shared-index", "index_corrupt", `clone; g update-index --split-index; rm "$d"/.git/sharedindex.*`),
		broken("garbage-config", "damaged", `clone; echo '[unclosed' >>"$d/.git/config"`).opaque(),
		broken("unknown-extension", "git_too_old", `clone; g config core.repositoryFormatVersion 1; g config extensions.future true`).opaque(),
		broken("stale-index-lock", "locked", `clone; : >"$d/.git/index.lock"`),
		broken("stale-lock-in-worktree", "locked", `(d=$X/main; clone); git -C main worktree add -q -b task "$d"; : >main/.git/worktrees/widget/index.lock`),

		// Files that would hang git, or fill its memory.
		broken("fifo-dotgit", "not_a_checkout", `mkdir "$d"; fifo .git`),
		broken("fifo-head", "damaged", `clone; fifo .git/HEAD`),
		broken("fifo-config", "damaged", `clone; fifo .git/config`),
		broken("fifo-index", "damaged", `clone; fifo .git/index`),
		broken("fifo-packed-refs", "damaged", `clone; fifo .git/packed-refs`),
		broken("endless-alternates", "damaged", `clone; ln -s /dev/zero "$d/.git/objects/info/alternates"`),

		// Not the repository that was asked for.
		broken("wrong-origin", "wrong_origin", `clone; origin "https://$HOST/acme/widget-docs.git"`),
		broken("wrong-owner-name", "wrong_origin", `clone; origin "https://x:$CANARY@$HOST/notacme/widget.git"`),
		broken("fork", "wrong_origin", `clone; g remote add upstream "$URL"; origin "https://$HOST/other/widget.git"`),
		broken("no-origin", "wrong_origin", `clone; g remote remove origin`),
		broken("other-owner", "wrong_owner", `clone; chown -R 54321:54321 "$d"`).since(36).asRoot(),
	}
}
