require "rails"
require "active_record/railtie"

module Shop
  class Application < Rails::Application
    config.load_defaults 7.2
    config.root = File.expand_path("..", __dir__)
    config.eager_load = false
  end
end
