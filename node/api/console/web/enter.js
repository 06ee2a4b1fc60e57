// The login page's script: keeps the session's key where only this origin can
// read it, and replaces the spent link with the console.

localStorage.setItem("key", document.querySelector("meta[name=moot-key]")?.getAttribute("content") ?? "");
location.replace(new URL(".", import.meta.url));
