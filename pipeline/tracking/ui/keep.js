// Runs before MLflow's page. It changes what a browser starts from, and nothing that a user stored.
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = true;
// Otherwise any link within the site leads into its GenAI mode, which has no runs.
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';

{
  const viewIn = (address) => address.match(/viewStateShareKey=([\w-]+)/)?.[1];
  const sharedView = (experiment, name) => {
    try {
      const request = new XMLHttpRequest();
      request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${experiment}`, false);
      request.send();
      const { tags } = JSON.parse(request.responseText).experiment;
      return JSON.parse(tags.find((tag) => tag.key == `mlflow.sharedViewState.${name}`).value).state;
    } catch {}
  };

  // MLflow applies a shared view once. After a reload or Back it reads the browser's own instead,
  // so the shared one answers while the address names it. With none, that of all sweeps does.
  const stored = Storage.prototype.getItem;
  Storage.prototype.getItem = function (key) {
    const own = stored.call(this, key);
    const page = key.match(/ExperimentPage-\["(\d+)"\]-ReactComponentState$/);
    const named = viewIn(location.hash)?.match(/^etasweep-.*/);
    if (!page || (own && !named)) return own;
    return sharedView(page[1], named?.[0] ?? "etasweep-all") ?? own;
  };

  // Runs in the sidebar would list the 100 newest trials, folded into a sweep or two.
  addEventListener("click", (event) => {
    const link = event.target.closest("a")?.hash ?? "";
    const runs = link.match(/^#\/experiments\/(\d+)\/runs(?=([?&](startTime|workflowType)=\w+)*$)/);
    if (!runs || event.ctrlKey || event.metaKey || !sharedView(runs[1], "etasweep-all")) return;
    event.preventDefault();
    location.hash = `${runs[0]}?viewStateShareKey=etasweep-all&compareRunsMode=TABLE`;
  }, true);

  // Back from one view to another: MLflow applies a view only if the address holds no search.
  addEventListener("hashchange", ({ oldURL, newURL }) => {
    if (!viewIn(oldURL) || !viewIn(newURL) || viewIn(oldURL) == viewIn(newURL)) return;
    const [page, query] = newURL.split("?");
    const kept = query.split("&").filter((field) => /^(viewState|compareRuns|workflow)/.test(field));
    if (query.includes("searchFilter=")) location.replace(`${page}?${kept.join("&")}`);
  });

  // A section's title holds the legend, which MLflow would cut off at 40% of the width.
  const style = '<style>[style^="max-width: 40%"] { max-width: 90% !important }</style>';
  document.head.insertAdjacentHTML("beforeend", style);

  // The report is shown in a frame that has no address, so its links lead nowhere. This makes
  // them jump to their section, or download their file.
  const follow = (event) => {
    const target = event.target.closest("a")?.getAttribute("href");
    if (!target) return;
    event.preventDefault();
    if (target[0] == "#") document.getElementById(target.slice(1))?.scrollIntoView();
    else parent.postMessage({ artifact: target }, "*");
  };
  const runOfReport = () => location.hash.match(/runs\/(\w+)\/artifacts\/report\.html/)?.[1];
  const addressOf = URL.createObjectURL;
  URL.createObjectURL = (page) => {
    if (page.type != "text/html" || !runOfReport()) return addressOf(page);
    return addressOf(new Blob([page, `<script>onclick = ${follow}<\/script>`], { type: page.type }));
  };
  addEventListener("message", ({ data, source }) => {
    if (!data?.artifact || source != frames[0] || !runOfReport()) return;
    const href = `get-artifact?run_id=${runOfReport()}&path=${data.artifact}`;
    Object.assign(document.createElement("a"), { href, download: "" }).click();
  });
}
