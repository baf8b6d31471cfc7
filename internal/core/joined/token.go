package joined

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/skein/skein/internal/kube/jwt"
)

// Account is a ServiceAccount.
type Account struct {
	types.NamespacedName
	UID types.UID
}

// AccountOf returns the ServiceAccount that a token claims to be of. It checks no signature.
func AccountOf(token string) (account Account, ok bool) {
	claims, ok := jwt.Claims[struct {
		Subject    string    `json:"sub"`
		FromSecret types.UID `json:"kubernetes.io/serviceaccount/service-account.uid"`
		Requested  struct {
			Account struct {
				UID types.UID `json:"uid"`
			} `json:"serviceaccount"`
		} `json:"kubernetes.io"`
	}](token)
	if !ok {
		return account, false
	}
	key, isAccount := strings.CutPrefix(claims.Subject, "system:serviceaccount:")
	account.Namespace, account.Name, ok = strings.Cut(key, ":")
	account.UID = cmp.Or(claims.Requested.Account.UID, claims.FromSecret)
	return account, isAccount && ok
}
