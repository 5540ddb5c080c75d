package kube

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/clawguest/clawguest/report/receiver"
	"github.com/clawguest/clawguest/report/wire"
)

const (
	// reviewAgainAfter is how long the token of a watched pod is accepted without a new review. It
	// is also how long one works after its service account has been deleted.
	reviewAgainAfter = 5 * time.Minute
	// retryAfter is how long any other answer stands, and the pause after a review that could not be made.
	retryAfter = 10 * time.Second

	maxReviewsKept   = 100_000
	maxReviewsAtOnce = 16
)

var errTooManyReviews = errors.New("too many service-account tokens are waiting for a review")

// reviews remembers and bounds the API server's reviews of tokens.
type reviews struct {
	// answers maps the hash of a token to its latest review.
	answers *lru.Cache
	running singleflight.Group
	slots   *semaphore.Weighted
	// unknownPods bounds the tokens that name no watched pod, which anyone can make up. Each watched pod has a bound of its own.
	unknownPods *rate.Limiter
}

func newReviews() *reviews {
	return &reviews{answers: lru.New(maxReviewsKept), slots: semaphore.NewWeighted(maxReviewsAtOnce), unknownPods: rate.NewLimiter(10, 20)}
}

// review has either a grant or a refusal.
type review struct {
	grant   receiver.Grant
	refusal error
	at      time.Time
	// failedAt is when a later review could not be made.
	failedAt time.Time
}

// claims are what a service-account token says of itself. They prove nothing until it has passed a review.
type claims struct {
	Audiences  []string `json:"aud"`
	Expires    int64    `json:"exp"`
	Kubernetes struct {
		Namespace string
		Pod       struct {
			Name string
			UID  types.UID
		}
	} `json:"kubernetes.io"`
}

// readClaims reports false if the token is not a JSON Web Token.
func readClaims(token string) (c claims, ok bool) {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 {
		return c, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	return c, err == nil && json.Unmarshal(payload, &c) == nil
}

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", receiver.ErrUnauthorized, fmt.Sprintf(format, args...))
}

// Authenticate is a [receiver.Authenticator] for the projected service-account tokens of selected pods.
func (w *Watcher) Authenticate(ctx context.Context, token string) (receiver.Grant, error) {
	c, ok := readClaims(token)
	switch {
	case !ok:
		return receiver.Grant{}, nil
	case !slices.Contains(c.Audiences, w.config.Audience) || c.Kubernetes.Pod.UID == "":
		return receiver.Grant{}, refuse("it is not a pod's token for this hub; use a projected serviceAccountToken with the audience %s", w.config.Audience)
	case w.now().Unix() >= c.Expires:
		return receiver.Grant{}, refuse("it has expired; name its file in CLAWGUEST_HUB_TOKEN_FILE, and mount that without subPath")
	case !w.config.watches(c.Kubernetes.Namespace):
		return receiver.Grant{}, refuse("the hub does not watch this pod's namespace; add it to the chart's kubernetes.namespaces, or with --kubernetes-namespace")
	}
	key := sha256.Sum256([]byte(token))
	if last, ok := w.reviews.answers.Get(key); ok && w.stillStands(last.(review), c) {
		return last.(review).grant, last.(review).refusal
	}
	answer, err, _ := w.reviews.running.Do(string(key[:]), func() (any, error) {
		// Other calls may be waiting for this review, so it outlives its caller.
		return w.renewReview(context.WithoutCancel(ctx), key, token, c)
	})
	if err != nil {
		return receiver.Grant{}, err
	}
	return answer.(review).grant, answer.(review).refusal
}

// stillStands reports whether a review can be used in place of a new one.
func (w *Watcher) stillStands(r review, c claims) bool {
	now := w.now()
	if now.Sub(r.at) < retryAfter || now.Sub(r.failedAt) < retryAfter {
		return true
	}
	t, watched := w.pods.get(c.podKey())
	if r.refusal != nil || !watched {
		return false
	}
	// The API server refuses the token of a pod that has gone, whose guest may still have its last reports to deliver.
	return t.isLeaving() || now.Sub(r.at) < reviewAgainAfter
}

func (c claims) podKey() podKey {
	return podKey{guest: wire.PodID(c.Kubernetes.Namespace, c.Kubernetes.Pod.Name), uid: c.Kubernetes.Pod.UID}
}

// renewReview reviews a token and keeps the answer. While the API server is away, a token that it accepted last time stays accepted.
func (w *Watcher) renewReview(ctx context.Context, key [sha256.Size]byte, token string, c claims) (review, error) {
	grant, err := w.review(ctx, token, c)
	answer := review{grant: grant, refusal: err, at: w.now()}
	if err != nil && !errors.Is(err, receiver.ErrUnauthorized) {
		last, ok := w.reviews.answers.Get(key)
		if !ok || last.(review).refusal != nil {
			return review{}, fmt.Errorf("cannot have Kubernetes review a token: %w", err)
		}
		answer = last.(review)
		answer.failedAt = w.now()
	}
	w.reviews.answers.Add(key, answer)
	return answer, nil
}

// review asks the API server whether the token is valid, and checks that its pod is selected.
func (w *Watcher) review(ctx context.Context, token string, c claims) (receiver.Grant, error) {
	t, watched := w.pods.get(c.podKey())
	limiter := w.reviews.unknownPods
	if watched {
		limiter = t.reviews
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if !limiter.AllowN(w.now(), 1) || w.reviews.slots.Acquire(ctx, 1) != nil {
		return receiver.Grant{}, errTooManyReviews
	}
	defer w.reviews.slots.Release(1)

	var answer struct {
		Status struct {
			Authenticated bool
			Audiences     []string
			User          struct {
				Username string
				Extra    map[string][]string
			}
		}
	}
	request := map[string]any{"spec": map[string]any{"token": token, "audiences": []string{w.config.Audience}}}
	if err := w.client.create(ctx, "/apis/authentication.k8s.io/v1/tokenreviews", request, &answer); err != nil {
		return receiver.Grant{}, err
	}
	// A cluster may also accept tokens from other issuers, which can claim any pod.
	status, namespace, claimed := answer.Status, c.Kubernetes.Namespace, c.Kubernetes.Pod
	if !status.Authenticated || !slices.Contains(status.Audiences, w.config.Audience) ||
		!strings.HasPrefix(status.User.Username, "system:serviceaccount:"+namespace+":") ||
		!slices.Equal(status.User.Extra["authentication.kubernetes.io/pod-uid"], []string{string(claimed.UID)}) {
		return receiver.Grant{}, refuse("Kubernetes does not accept it; it is another cluster's, or its pod or service account has been deleted")
	}

	p := t.pod
	if p == nil || p.node == "" {
		// The watch may be behind.
		var err error
		p, err = w.client.findPod(ctx, namespace, claimed.Name, claimed.UID, w.config.Selector)
		if err != nil {
			return receiver.Grant{}, err
		}
	}
	if p == nil {
		return receiver.Grant{}, refuse("the hub does not watch this pod; give it labels that match %s", w.config.Selector)
	}
	return receiver.Grant{ID: wire.PodID(p.Namespace, p.Name), Labels: p.guestLabels()}, nil
}
