package redact

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
)

func TestSecretsAreMasked(t *testing.T) {
	const value = "plain/hunter2-value"
	known := newSecrets(secretsInEnvironment([]string{"MY_API_KEY=" + value}))
	for _, text := range []string{
		"file " + value, "file plain/hun\x1b[31mter2-value", "file plain/hun\u200bter2-value", "plain%2Fhunter2-value",
		"https://user:hunter2@host/a", "https://host/a?sig=hunter2", "Bearer hunter2", "--password hunter2", "x_token=hunter2",
		"ghp_" + strings.Repeat("hunter2", 80), "sk-ant-hunter2hunter2hunter2",
	} {
		if got := maskText(text, known); strings.Contains(got, "ter2") || !strings.Contains(got, Mask) {
			t.Errorf("%q is left as %q", text, got)
		}
	}
	for _, lead := range []string{"", "a", "ab"} {
		if got := maskText(base64.StdEncoding.EncodeToString([]byte(lead+value)), known); !strings.Contains(got, Mask) {
			t.Errorf("base64 after %q is left as %q", lead, got)
		}
	}
}

func TestOrdinaryNamesAreLeft(t *testing.T) {
	for _, name := range []string{
		"repo acme/sk-learn-pipeline-examples", "repo acme/token-service", "cannot read the token: no such file", "cannot get a token: dial tcp",
		"tool npm_config_registry_checker", "--hub-token needs a value", "--token-file /run/secrets/hub", "file secrets/api_key.txt",
		"repo acme/task-runner-service-alpha", "anthropic/claude-sonnet-4-5", "env GITHUB_TOKEN", "file docs/日本語.md",
	} {
		if got := maskText(name, nil); got != name {
			t.Errorf("%q becomes %q", name, got)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("a\x1b]0;title\x07", "\r\nb")
	known := newSecrets([]string{"hunter2-value"})
	f.Fuzz(func(t *testing.T, before, after string) {
		if got := maskText(before+"hunter2-value"+after, known); strings.Contains(got, "hunter2-value") || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("left as %q", got)
		}
	})
}

func TestOutputIsMaskedLineByLine(t *testing.T) {
	const value = "0000hunter2-hunter2-1111hunter2-hunter2"
	body := strings.Repeat("hunter2/", 8)
	for _, text := range []string{
		value[5:] + " was cut", value[:20] + "\n" + value[20:], `{"apiKey": "hunter2 hunter2"}`, `"{\"token\":\"hunter2\"}"`, "  password: hunter2", "x-api-key: hunter2",
		"-----BEGIN PRIVATE KEY-----\n" + body + "\nhunter2=\n-----END PRIVATE KEY-----", body + "\r\nhunter2=\r\n-----END PRIVATE KEY-----",
		"https://hooks.slack.com/services/T0/B0/hunter2", "AGE-SECRET-KEY-1hunter2hunter2hunter2", "Authorization: Basic hunter2",
	} {
		if got := maskLines("first\n"+text+"\nthe last", newSecrets([]string{value})); strings.Contains(got, "ter2") || !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "\nthe last") {
			t.Errorf("%q is left as %q", text, got)
		}
	}
	const trace = "SyntaxError: Unexpected token '}'\n    at load (/home/agent/.config/app/index.js:12:5)\n\nNode.js v24.1.0"
	if got := maskLines(trace, newSecrets([]string{"/home/agent/.config/key.json"})); got != trace {
		t.Errorf("a stack trace becomes %q", got)
	}
}

func FuzzMaskLines(f *testing.F) {
	f.Add("-----BEGIN X-----\r", "\xff\x00\t")
	f.Fuzz(func(t *testing.T, before, after string) {
		got := maskLines(before+"hunter2-value"+after, newSecrets([]string{"the-hunter2-value-whole"}))
		if strings.Contains(got, "hunter2-value") || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) {
			t.Errorf("left as %q", got)
		}
	})
}

// Each case has a text with a secret at §, and a look-alike that must stay. The secret is a plain
// word wherever the syntax alone shows that it is one.
var carrierCases = []struct{ carrier, secret, lookAlike string }{
	{"secret_key: §", "swordfish", "sort_key: created_at"},
	{"  password: §", "correct horse battery", "  password: null"},
	{"login failed, password: § (retrying)", "swordfish", "cannot read the token: no such file"},
	{"'password' => '§',", "sword fish", "'password_length' => 'twelve',"},
	{`:api_key=>"§"`, "swordfish", `:monkey=>"capuchin"`},
	{`{"client_secret":"§","next":1}`, `sword\"fish`, `{"apiKeySource":"ANTHROPIC_API_KEY","input_tokens":123456}`},
	{`"{\"accessToken\":\"§\",\"next\":1}"`, "swordfish", `"{\"token_type\":\"bearer\"}"`},
	{`{"text":"a\nDB_PASS=§","next":1}`, "swordfish", "--- PASS: TestHTTP2Streams (0.01s)"},
	{`{"key": "§"}`, "9f8e7d6c5b4a3210", `{"key": "description"}`},
	{`{"auth": "§"}`, "dXNlcjpwYXNz0w==", `{"author": "someone2024@example"}`},
	{`{"api_keys": [§]}`, `"sword", "fish"`, `{"credentials": {"user": "bob"}}`},
	{"export MYSQL_PWD=§ && make", "swordfish", "PWD=/workspace OLDPWD=/ PATH=/bin"},
	{"PGPASSWORD=§ psql", "sword;fish", "PGPASSWORD=$DB_PASSWORD psql"},
	{"PASSWORD=§", "a,b;c", `{"password":null,"token":false}`},
	{"OPENAI_API_KEY_2=§", "swordfish", "MAX_TOKENS=4096 TOKENIZERS_PARALLELISM=false"},
	{"GH_PAT=§", "swordfish", "GH_TOKEN_FILE=token.txt"},
	{"stripe_key: §", "sw0rdfish", "hash_key=sha256"},
	{"SECRET_KEY_BASE=§", "swordfish", "TokenExpiredError: jwt expired"},
	{"spring.datasource.password = §", "swordfish", "    at parse (src/token.js:12:5)"},
	{"Server=db;Uid=sa;Pwd=§", "swordfish;", "cat: /etc/passwd: Operation not permitted"},
	{`token := "§"`, "swordfish", `if token == "" {`},
	{`password: str = "§"`, "swordfish", "def login(user: str, password: str):"},
	{`os.environ["API_TOKEN"] = '§'`, "swordfish", `api_key = os.environ["API_KEY"]`},
	{`Login { password: Some("§") }`, "sword fish", "token = next_token()"},
	{"//registry.example/:_authToken=§", "swordfish", "//registry.example/:_authToken=${NPM_TOKEN}"},
	{"<password>§</password>", "sword fish", "usage: login <user> <password> [host]"},
	{`<add key="ApiKey" value="§"/>`, "swordfish", `<add key="Colour" value="red"/>`},
	{"- name: DB_PASSWORD\n  value: §", "swordfish", "- name: DB_PASSWORD\n  valueFrom:"},
	{`{"name":"API_TOKEN","value":"§"}`, "swordfish", `{"name":"API_TOKEN","in":"header"}`},
	{`setHeader("x-api-key", "§")`, "sw0rdfish", `fields = ["password", "username"]`},
	{"aws configure set aws_secret_access_key §", "sw0rd/fish", `secret "db-login-v2" not found`},
	{"machine example.com login bob password §", "swordfish", "password authentication failed for user bob"},
	{"Cookie: §", `a="sword"; b=fish`, "Cookie consent is required"},
	{"< set-cookie: §", "sid=swordfish; Path=/", "cookie_name: session"},
	{"curl -H 'Cookie: §' example.com", "a=sword; b=fish", "curl -H 'Accept: text/html' example.com"},
	{"curl -s -b '§' example.com", "a=sword; b=fish", "git checkout -b 'topic'"},
	{"map[Authorization:[§] Host:[a]]", "Basic swordfish", "authorization: denied"},
	{"Proxy-Authorization: Digest §", `username="bob", response="swordfish"`, "the bearer of bad tidings"},
	{"sent Bearer § twice", "swordfish", "Bearer token is missing"},
	{"agent --api-key § --model m", "swordfish", "agent --max-tokens 4096 --password-stdin registry"},
	{`["agent", "--auth-token", "§"]`, "swordfish", "agent --token --verbose --no-password host"},
	{"curl -s -u § example.com", "bob:swordfish", "docker run -u 1000:1000 image"},
	{"mysql -u root -p§ shop", "swordfish", "mysql -u root -p shop; mkdir -pv out"},
	{"CREATE USER bob IDENTIFIED BY '§';", "swordfish", "SyntaxError: Unexpected token 'export'"},
	{"postgres://§@db/shop", "bob:sword/fish", "http://localhost:4873/@scope/package"},
	{"bob:§@tcp(db:3306)/shop", "swordfish", "git@example.com:acme/api.git"},
	{"got §.", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY0123456KEY", "/home/agent/project/src/components/Button/index"},
	{"got § back", strings.Repeat("0a", 24), "AbstractSingletonProxyFactoryBeanConfiguration"},
	{"got § back", "glpat-" + strings.Repeat("a", 20), "a glpat-style token"},
	{"got § back", "AIza" + strings.Repeat("a-", 17), "Aizawl is a city"},
	{"got § back", "hf_" + strings.Repeat("a", 34), "hf_hub_download_with_retries"},
	{`"got\n§"`, "npm_" + strings.Repeat("a", 33), "npm_package_dependencies_react"},
	{"got § back", "sk_live_" + strings.Repeat("a", 24), "task_live_migration_finished_cleanly"},
	{"got § back", "sk-" + strings.Repeat("a", 20), "sk-learn-pipeline-examples"},
}

func TestOnlyTheSecretIsMasked(t *testing.T) {
	for _, c := range carrierCases {
		text, want := strings.Replace(c.carrier, "§", c.secret, 1), strings.Replace(c.carrier, "§", Mask, 1)
		if got := maskLines(text, nil); got != want {
			t.Errorf("%q becomes %q, want %q", text, got, want)
		}
		if got := maskLines(c.lookAlike, nil); got != c.lookAlike {
			t.Errorf("the look-alike %q becomes %q", c.lookAlike, got)
		}
	}
}

func TestNeighbouringLinesChangeNothing(t *testing.T) {
	for seed := range uint64(20) {
		var text, want string
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(carrierCases)) {
			c := carrierCases[i]
			text += strings.Replace(c.carrier, "§", "\x1b[1m"+c.secret+"\x1b[0m", 1) + "\r\n" + c.lookAlike + "\n"
			want += strings.Replace(c.carrier, "§", Mask, 1) + "\n" + c.lookAlike + "\n"
		}
		if got := maskLines(text, nil); got != want {
			t.Fatalf("seed %d gives\n%s", seed, got)
		}
	}
}

func TestABlockOfYAMLIsMaskedToItsEnd(t *testing.T) {
	got := maskLines("db:\n  password: |\n    sword\n    fish\n  host: db", nil)
	if want := "db:\n  password: |\n[masked]\n[masked]\n  host: db"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestWhichNamesHoldSecrets(t *testing.T) {
	for name := range strings.FieldsSeq(`MYSQL_PWD GH_PAT OPENAI_API_KEY_2 PGPASSWORD SSHPASS DB_PASS TS_AUTHKEY GITHUB_TOKEN_PROD GPG_PASSPHRASE
		SENTRY_DSN SLACK_WEBHOOK_URL DOCKER_AUTH_CONFIG BROWSER_AUTH_STATE VAULT_SECRET_ID STRIPE_KEY API_TOKENS apiKey APIKey botToken x-api-key`) {
		if !SecretName(name) {
			t.Errorf("%s is taken for an ordinary name", name)
		}
	}
	for name := range strings.FieldsSeq(`PWD OLDPWD PATH GOPATH SSH_AUTH_SOCK GIT_AUTHOR_NAME GIT_ASKPASS GIT_CONFIG_KEY_0 HUB_TOKEN_FILE SECRET_NAME
		TOKENIZER_MODEL MAX_OUTPUT_TOKENS KEYBOARD MONKEY VALKEY CACHE_KEY SSH_PUBLIC_KEY PROXY_BYPASS AUTH_PROVIDER SECRETARY maxTokens`) {
		if SecretName(name) {
			t.Errorf("%s is taken for a secret's name", name)
		}
	}
}

func TestSecretsOfTheProcessAreMaskedWhereverTheyAppear(t *testing.T) {
	secrets := newSecrets(slices.Concat(
		secretsInEnvironment([]string{
			"GH_PAT=hidden-a\n", "DATABASE_URL=postgres://bob:hidden%2Fb@db/shop", "HEADERS=Authorization: Bearer hidden-c", `DB_PASS=hidden"d`,
			"CHAT_WEBHOOK_URL=https://chat.example.com/hooks/abc", "TEST_DATABASE=postgres://postgres:postgres@db", "GOOGLE_APPLICATION_CREDENTIALS=/etc/google/login.json",
		}),
		secretsInArguments([]string{
			"run", "--env", "GH_PAT", "--repo", "acme/billing", "--", "agent", "--api-key", "hidden-e", "--password=hidden f", "API_TOKEN=hidden-g",
			"-c", "tool --token hidden-h", "--token", "--permission-mode", "--key", "customer", "fix the password: validation fails",
		}),
	))
	for _, value := range []string{"hidden-a", "hidden/b", "hidden-c", `hidden\"d`, "hidden-e", "hidden f", "hidden-g", "hidden-h"} {
		if got := maskText("got "+value+".", secrets); got != "got [masked]." {
			t.Errorf("%s is left as %q", value, got)
		}
	}
	const ordinary = "postgres at db/shop, https://chat.example.com/docs, /etc/google/login.json, acme/billing, --permission-mode, customer validation"
	if got := maskLines(ordinary, secrets); got != ordinary {
		t.Errorf("ordinary words become %q", got)
	}
}

func TestAKnownWordDoesNotHideACarrier(t *testing.T) {
	if got := maskText("password=swordfish", newSecrets([]string{"password"})); strings.Contains(got, "sword") {
		t.Errorf("left as %q", got)
	}
}

// BenchmarkLines shows that the cost is linear: each case keeps its speed in MB/s as its size grows.
func BenchmarkLines(b *testing.B) {
	for _, size := range []int{10_000, 100_000, 1_000_000} {
		run := func(name, text, value string) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					maskLines(text, newSecrets(secretsInEnvironment([]string{"TOKEN=" + value})))
				}
			})
		}
		repeated := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
		run("secret", "an ordinary line", repeated("0123456789"))
		run("near miss", repeated("a"), repeated("a")[size/2:]+"b")
		run("prose", repeated("an ordinary line of output\n"), "")
		run("names", repeated("key="), "")
		run("commands", repeated("curl mysql sshpass -p x "), "")
	}
}
