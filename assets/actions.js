// Forms that change the books. The server answers with the page to go to, or with what is wrong.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  const button = form.querySelector("button[type=submit]");
  const fault = form.querySelector("[role=alert]");
  const body = new URLSearchParams([...new FormData(form), ...Object.entries(JSON.parse(form.dataset.fields))]);
  button.disabled = true;
  fault.textContent = "";
  try {
    const answer = await fetch(form.dataset.post, { method: "POST", body });
    const isJson = answer.headers.get("Content-Type")?.includes("json");
    const { to, error } = isJson ? await answer.json() : { error: await answer.text() };
    if (to) {
      dash_clientside.serfboard.go(to);
      dash_clientside.set_props("commit", { data: { seen: Date.now() } }); // without waiting for the next refresh
    } else fault.textContent = error[0].toUpperCase() + error.slice(1);
  } catch {
    fault.textContent = "The server did not answer. Reload the page to see whether it was done.";
  }
  button.disabled = false;
});
