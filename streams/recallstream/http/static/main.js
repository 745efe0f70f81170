// Ties the panels and controls to the worker. selection.js says what they show, and panel.js how.

import { connectControls, offerChoices } from "./controls.js";
import { connectCurl } from "./curl.js";
import { byId } from "./dom.js";
import { experimentList } from "./experiments.js";
import { connectFilters } from "./filters.js";
import { isReady, watch } from "./health.js";
import { historyList } from "./history.js";
import { panel, reloadPanels } from "./panel.js";
import { predictionList, predictionRequest } from "./predictions.js";
import { showRates } from "./rates.js";
import { recallColumns, recallRequest } from "./recalls.js";
import { relationsPicture } from "./relations.js";
import { selectFor } from "./selection.js";

let worker;
let wasReady = false;

connectControls();
connectFilters();
connectCurl("recall-curl", "v1/recall", recallRequest);
connectCurl("predict-curl", "v1/predictions", predictionRequest);
panel("profile", ({ user }) => user, historyList);
panel("recall", recallRequest, recallColumns);
panel("relations", ({ user }) => user, relationsPicture);
panel("predictions", predictionRequest, (request, ask) =>
  predictionList(request, ask, worker.scale),
);
byId("recount").onclick = panel("experiments", () => null, experimentList);
byId("again").onclick = reloadPanels;

watch((overview) => {
  showRates(overview);
  const isNowReady = Boolean(overview) && isReady(overview);
  if (overview) {
    const isAnother = overview.process !== worker?.process;
    const hasReloaded = overview.loads !== worker?.loads;
    worker = overview;
    if (isAnother || hasReloaded || (isNowReady && !wasReady)) reloadPanels();
    if (isAnother) {
      offerChoices(worker);
      selectFor(worker);
    }
  }
  wasReady = isNowReady;
});
