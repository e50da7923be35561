// Runs before MLflow's page. It changes what a browser starts from, and nothing that a user stored.
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = true;
// Otherwise any link within the site leads into its GenAI mode, which has no runs.
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';

// MLflow applies a shared view once. After a reload or Back it reads the browser's own instead, so
// the shared one answers for as long as the address names it. With none, that of all sweeps does.
const stored = Storage.prototype.getItem;
Storage.prototype.getItem = function (key) {
  const own = stored.call(this, key);
  const page = key.match(/ExperimentPage-\["(\d+)"\]-ReactComponentState$/);
  const named = location.hash.match(/viewStateShareKey=(etasweep-\w+)/);
  if (!page || (own && !named)) return own;
  try {
    const request = new XMLHttpRequest();
    request.open("GET", `ajax-api/2.0/mlflow/experiments/get?experiment_id=${page[1]}`, false);
    request.send();
    const wanted = `mlflow.sharedViewState.${named ? named[1] : "etasweep-all"}`;
    const { tags } = JSON.parse(request.responseText).experiment;
    return JSON.parse(tags.find((tag) => tag.key == wanted).value).state;
  } catch {
    return own;
  }
};
